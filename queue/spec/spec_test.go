package spec_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

const everySetting = `{
	"rate": "2.5/s", "burst": 2, "tolerance": "10ms", "capacity": 9, "max_bytes": "1.5 KiB", "concurrency": 3,
	"quotas": ["50000/day"], "lease": "1m", "dead": {"max": 0}, "budget": "b", "feeds": "next", "group": "g",
	"retry": {"attempts": 2, "backoff": "2s", "max_backoff": "1h30m", "throttled_for": "1h", "max_hold": "5m"},
	"per_key": {"rate": "1/s", "capacity": 5, "overrides": {"Big": {"rate": "9/s"}}},
	"ramp_up": "30s", "adaptive": {"min_rate": "1/m"},
	"admit": [{"algorithm": "sample", "percent": 0, "per": "key"}]
}`

// mistakes go with a rate. Each leads to how its error begins.
var mistakes = map[string]string{
	`"capacty": 1`:         `capacty: unknown key; did you mean "capacity"?`,
	`"retry": {"x": 1}`:    "retry.x: unknown key; the keys here are attempts,",
	`"Rate": "2/s"`:        "rate: given twice",
	`"capacity": 0`:        "capacity: must be above zero",
	`"capacity": "many"`:   "capacity: expected a whole number",
	`"capacity": 1e30`:     "capacity: expected a whole number",
	`"lease": 30`:          `lease: "30" is not a duration`,
	`"lease": "1ms"`:       "lease: 1ms is out of range",
	`"max_bytes": "1,5GB"`: `max_bytes: "1,5GB" is not a size`,
	`"max_bytes": -1`:      `max_bytes: "-1" is not a size`,
	`"quotas": "1/s"`:      "quotas: expected a list",
	`"quotas": [null]`:     "quotas.0: rate is required",
	`"retry": 3`:           "retry: expected keys and values",
	`"group": "a.b"`:       `group: group name "a.b" is not valid`,
	`"burst": 1,`:          "not valid JSON",

	`"per_key": {"rate": "1/h", "overrides": {"a": {"burst": 1000000}}}`: "per_key.overrides.a: burst 1000000 is over a century",

	`"quotas": ["1/s", "unlimited"]`:                        "quotas.1: a quota cannot be unlimited",
	`"retry": {"backoff": "2h", "max_backoff": "1h"}`:       "retry.backoff: 2h is out of range",
	`"admit": [{"algorithm": "sample"}]`:                    "admit.0.percent: is required",
	`"admit": [{"algorithm": "concurrency", "per": 1}]`:     "admit.0.per: expected text",
	`"per_key": {"overrides": {"a": {"capacity": -1}}}`:     "per_key.overrides.a.capacity: -1 is out of range",
	`"quotas": [` + strings.Repeat(`"1/s",`, 16) + `"1/s"]`: "quotas: has 17 entries",
}

func withRate(members string) []byte { return []byte(`{"rate": "1/s", ` + members + `}`) }

func parse(t *testing.T, data []byte) spec.Settings {
	t.Helper()
	s, err := spec.ParseSettings(data)
	if err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	return s
}

func TestAMistakeIsNamedWithItsPath(t *testing.T) {
	for members, want := range mistakes {
		if _, err := spec.ParseSettings(withRate(members)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", members, err, want)
		}
	}
}

func TestOtherSpellingsMeanTheSame(t *testing.T) {
	for typed, clean := range map[string]string{
		`"LEASE": "1M 30S"`:                   `"lease": "90s"`,
		`"max_bytes": "2 kib"`:                `"max_bytes": 2048`,
		`"adaptive": "Off", "per_key": false`: `"burst": null`,
		`"ramp_up": 0`:                        `"burst": null`,
	} {
		if diff := cmp.Diff(parse(t, withRate(clean)), parse(t, withRate(typed))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", typed, diff)
		}
	}
}

func TestDefaults(t *testing.T) {
	want := parse(t, withRate(`"burst": 1, "tolerance": "5ms", "capacity": 100000, "max_bytes": "1GiB", "concurrency": 256, "lease": "15s",
		"retry": {"attempts": 25, "backoff": "1s", "max_backoff": "1h", "throttled_for": "24h", "max_hold": "1h"},
		"dead": {"max": 100000}, "group": "default"`))
	if diff := cmp.Diff(want, spec.Settings{Rate: shaper.PerSecond(1)}.WithDefaults()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAnOverrideReplacesOnlyWhatItSets(t *testing.T) {
	perKey := parse(t, []byte(everySetting)).PerKey
	for key, want := range map[string]spec.KeyLimits{
		"Big": {Rate: shaper.PerSecond(9), Burst: 1, Capacity: 5},
		"big": {Rate: shaper.PerSecond(1), Burst: 1, Capacity: 5},
		"":    {},
	} {
		if got := perKey.For(key); got != want {
			t.Errorf("key %q: got %+v, want %+v", key, got, want)
		}
	}
}

// readsBack checks what the keeper relies on: it stores what was parsed, and must parse that again.
func readsBack[T any](t *testing.T, data []byte, parse func([]byte) (T, error)) {
	parsed, err := parse(data)
	if err != nil {
		if _, ok := errors.AsType[*spec.FieldError](err); !ok {
			t.Fatalf("%v is not a FieldError", err)
		}
		return
	}
	stored, err := json.Marshal(parsed)
	if err != nil {
		t.Fatal(err)
	}
	if parsed, err = parse(stored); err != nil {
		t.Fatalf("%s does not read back: %v", stored, err)
	}
	if again, _ := json.Marshal(parsed); !bytes.Equal(again, stored) {
		t.Fatalf("%s reads back as %s", stored, again)
	}
}

func FuzzSettings(f *testing.F) {
	f.Add([]byte(everySetting))
	f.Add([]byte(`{"quotas": ["10/s"], "per_key": {"concurrency": 1}}`))
	for members := range mistakes {
		f.Add(withRate(members))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		readsBack(t, data, spec.ParseSettings)
		readsBack(t, data, spec.ParseBudget)
	})
}

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"0", "30", "1H 30m", "10m", "1h0m10s", "1.5ms", "-1h", time.Duration(math.MinInt64).String()} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var d spec.Duration
		if d.UnmarshalText([]byte(text)) != nil {
			return
		}
		if again, err := time.ParseDuration(d.String()); err != nil || again != time.Duration(d) {
			t.Errorf("%q is written as %q, which reads as %v, %v", text, d, again, err)
		}
	})
}

func FuzzSize(f *testing.F) {
	for _, seed := range []string{"0", "64MiB", "1.5 gb", "1,000", "-1", "8EiB", "7EiB", "9007199254740993", "9223372036854775807"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var size, again spec.Size
		if size.UnmarshalText([]byte(text)) != nil {
			return
		}
		written, err := json.Marshal(size)
		if err = errors.Join(err, json.Unmarshal(written, &again)); err != nil || again != size || size < 0 {
			t.Errorf("%q is written as %s, which reads as %d, %v", text, written, again, err)
		}
	})
}
