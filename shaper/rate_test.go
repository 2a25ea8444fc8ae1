package shaper_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weirq/weir/shaper"
)

// goodRates maps what people write to how it is written back.
var goodRates = map[string]string{
	"100/s": "100/s", "30/m": "30/m", "1/h": "1/h", "5/500ms": "5/500ms", "2.5/s": "2.5/s", ".5/s": "0.5/s",
	"50000/24h": "50000/24h", "50000/day": "50000/24h", "1/2 weeks": "1/336h", "3/1h30m": "3/1h30m", "1/1.5min": "1/1m30s",
	" 30  PER Minute ": "30/m", "10 / sec": "10/s", "1e6/s": "1000000/s", "Unlimited": "unlimited", "1/10m": "1/10m",
}

// badRates maps text to the cause that its error must name.
var badRates = map[string]string{
	"": "is not a rate", "100": "is not a rate", "/s": "is not a rate", "1,000/s": "is not a rate", "NaN/s": "is not a rate", "inf/s": "is not a rate",
	"0/s": "lets nothing through", "-1/s": "lets nothing through", "1e16/s": "too large", "1e999/s": "too large",
	"1/month": "unknown period", "1/5": "unknown period", "1/0s": "out of range", "1/-1s": "out of range", "1/9999999d": "out of range",
	"1e-12/s": "too slow", strings.Repeat("1", 200) + "/s": "too long",
}

func TestParseRate(t *testing.T) {
	for text, written := range goodRates {
		r, err := shaper.ParseRate(text)
		want(t, text, err, nil)
		want(t, text, r.String(), written)
	}
	for text, cause := range badRates {
		if _, err := shaper.ParseRate(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want an error with %q", text, err, cause)
		}
	}
}

func TestRateConverts(t *testing.T) {
	want(t, "30/m", shaper.PerMinute(30).PerSecond(), 0.5)
	want(t, "3/s", shaper.PerSecond(3).Interval(), 333_333_334*time.Nanosecond)
	want(t, "unlimited", shaper.Unlimited.Interval(), 0)
	want(t, "not set", shaper.Rate{}.Interval(), shaper.Forever)
}

// FuzzParseRate checks that whatever parses can be stored, read back and enforced.
func FuzzParseRate(f *testing.F) {
	for _, seeds := range []map[string]string{goodRates, badRates} {
		for text := range seeds {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		var r, again shaper.Rate
		if r.UnmarshalText([]byte(text)) != nil {
			want(t, "the rate after an error", r, shaper.Rate{})
			return
		}
		written, _ := r.MarshalText()
		if err := again.UnmarshalText(written); err != nil || again != r {
			t.Fatalf("%q is written as %q, which reads as %v, %v", text, written, again, err)
		}
		l := shared(t, tokenBucket(r, 1))
		want(t, "the first call", passes(l, "", 0, 1), 1)
		want(t, "one interval later", passes(l, "", r.Interval(), 1), 1)
	})
}
