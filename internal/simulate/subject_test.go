package simulate

import (
	"encoding/xml"
	"strings"
	"testing"
	"time"

	"github.com/weirq/weir/internal/simulate/chart"
	"github.com/weirq/weir/shaper"
)

// goodLimits maps what people type to its name in the results.
var goodLimits = map[string]string{
	"token_bucket 10/s, burst 100, max_wait 50ms":  "token_bucket 10/s, burst 100, max_wait 50ms",
	"Token-Bucket rate=10/sec burst=5":             "token_bucket 10/s, burst 5",
	"leaky bucket: 30 per minute, burst: 2":        "leaky_bucket 30/m, burst 2",
	"fixed_window 1e+3/s+sliding_window 5/500ms":   "fixed_window 1000/s + sliding_window 5/500ms",
	"concurrency 20 + sample 12.5 %":               "concurrency 20 + sample 12.5%",
	"sample 0 + queue unlimited, concurrency 4":    "sample 0% + queue unlimited, concurrency 4",
	"queue 1/day, capacity 9, quota 500 per\vhour": "queue 1/24h, capacity 9, quota 500/h",
}

// badLimits maps text to the cause that its error must name.
var badLimits = map[string]string{
	"10/s":                           "start with an algorithm",
	"bucket 10/s":                    `algorithm "bucket" is unknown`,
	"token_bucket":                   "rate is required",
	"token_bucket 10":                "is not a rate",
	"token_bucket 10/s, burst 1,000": "no separators",
	"token_bucket 10/s, capacity 5":  "capacity is a setting of a queue",
	"fixed_window 10/s, burst 5":     "does not use burst",
	"sample":                         "percent is required",
	"sample half":                    "not a number",
	"queue, capacity 5":              "required",
	"queue 10/s, max_wait 1s":        "a queue does not use max_wait",
	"queue 10/s + sample 10%":        "a queue comes last",
}

func TestLimitsAsPeopleTypeThem(t *testing.T) {
	for text, name := range goodLimits {
		var s subject
		if err := s.UnmarshalText([]byte(text)); err != nil || s.name != name {
			t.Errorf("%q: got %q, %v; want %q", text, s.name, err, name)
		}
	}
	for text, cause := range badLimits {
		if err := new(subject).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want an error with %q", text, err, cause)
		}
	}
}

// FuzzLimit checks that whatever parses reads back from its name, accounts for every arrival, and can be drawn.
func FuzzLimit(f *testing.F) {
	for _, seeds := range []map[string]string{goodLimits, badLimits} {
		for text := range seeds {
			f.Add(text, int64(time.Millisecond), int64(time.Second))
		}
	}
	f.Fuzz(func(t *testing.T, text string, gap, window int64) {
		var s, again subject
		if s.UnmarshalText([]byte(text)) != nil || gap < 0 || window <= 0 {
			return
		}
		if err := again.UnmarshalText([]byte(s.name)); err != nil || again.name != s.name {
			t.Fatalf("%q is named %q, which reads as %q, %v", text, s.name, again.name, err)
		}
		offered := []shaper.Time{0, 0, 0, shaper.Time(gap / 2), shaper.Time(gap)}
		run, err := s.run(offered, time.Second)
		if err != nil {
			return
		}
		if r := summarize(s, run, 0, time.Duration(window)); r.Passed+r.Refused != len(offered) || r.WorstWindow > r.Passed {
			t.Fatalf("%d arrivals gave %+v", len(offered), r)
		}
		var image strings.Builder
		picture := chart.New(offered, time.Duration(window))
		picture.Add(s.name, run.started, run.refused, run.waiting)
		if err := picture.SVG(&image); err != nil {
			t.Fatal(err)
		}
		if err := xml.Unmarshal([]byte(image.String()), new(struct{})); err != nil {
			t.Fatal(err)
		}
	})
}
