package main

import (
	"strings"
	"testing"
	"time"

	"github.com/weirq/weir/loadtest/measure"
	"github.com/weirq/weir/loadtest/traffic"
	"github.com/weirq/weir/shaper"
)

func arrivalsOf(pattern traffic.Pattern, perSecond float64, length time.Duration) (times measure.Timeline) {
	schedule := traffic.Schedule{Pattern: pattern, Rate: perSecond, For: length}
	for at, ok := schedule.At(0); ok; at, ok = schedule.At(len(times)) {
		times = append(times, at)
	}
	return times
}

func expectVerdict(t *testing.T, name string, r report, want string) {
	t.Helper()
	var out strings.Builder
	err := (&console{out: &out}).publish(r)
	if !strings.Contains(out.String(), want) || (err == nil) != (want == "PASS") {
		t.Errorf("%s: want %q, got %v and:\n%s", name, want, err, &out)
	}
}

func TestPaceTargets(t *testing.T) {
	for name, c := range map[string]struct {
		arrivals measure.Timeline
		want     string
	}{
		"even":    {arrivalsOf(traffic.Steady, 1000, 10*time.Second), "PASS"},
		"slow":    {arrivalsOf(traffic.Steady, 980, 10*time.Second), "98.0% of the rate"},
		"fast":    {arrivalsOf(traffic.Steady, 1020, 10*time.Second), "busiest second held 102.0%"},
		"bunched": {arrivalsOf(traffic.Burst, 1000, 10*time.Second), "busiest 100 ms held 5000.0%"},
	} {
		var report paceReport
		_ = report.add(judgePace(shaper.PerSecond(1000), c.arrivals, account{Flow: flowOf(c.arrivals)}))
		expectVerdict(t, name, &report, c.want)
	}
}

func TestAdaptiveTargets(t *testing.T) {
	cmd := adaptiveCommand{Settle: 30 * time.Second, For: 10 * time.Second}
	for name, c := range map[string]struct {
		tried, succeeded float64
		want             string
	}{
		"close": {280, 275, "PASS"},
		"timid": {240, 240, "used 80.0%"},
		"pushy": {400, 300, "25.0% throttled"},
	} {
		var report adaptiveReport
		report.add(cmd.judge(shaper.PerSecond(300), 0, arrivalsOf(traffic.Steady, c.tried, time.Minute), arrivalsOf(traffic.Steady, c.succeeded, time.Minute)))
		expectVerdict(t, name, &report, c.want)
	}
}

func TestSoakTellsGrowthFromASawtooth(t *testing.T) {
	const step = 10 << 20
	for want, bytesAt := range map[string]func(i int64) int64{
		"PASS":               func(i int64) int64 { return i % 7 * step },
		"disk keeps growing": func(i int64) int64 { return i * step },
	} {
		var report soakReport
		for i := range int64(soakSamples) {
			report.Samples = append(report.Samples, sample{Bytes: map[string]int64{"disk": bytesAt(i)}})
		}
		report.requireFlat()
		expectVerdict(t, want, &report, want)
	}
}
