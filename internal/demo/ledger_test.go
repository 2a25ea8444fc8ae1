package demo

import (
	"strconv"
	"testing"
	"time"

	"github.com/weirq/weir/queue/spec"
)

// run is what the checks are given.
type run struct {
	book    ledger
	arrived []arrival
	counted spec.Counts
}

func faultlessRun() run {
	r := run{
		book:    ledger{start: time.Now(), offered: 250, refused: 50, accepted: map[string]string{}},
		counted: spec.Counts{Offered: 250, Accepted: 200},
	}
	for i := range 200 {
		id := strconv.Itoa(i)
		r.book.accepted[id] = "payload " + id
		r.arrived = append(r.arrived, arrival{r.book.start.Add(time.Duration(i) * time.Second / burstRate), id, "payload " + id})
	}
	return r
}

func TestEachFaultFailsItsOwnCheck(t *testing.T) {
	const none, totals, deliveries, pace = -1, 0, 1, 2
	squeeze := func(r *run, to time.Time) {
		for i := range r.arrived {
			r.arrived[i].at = to
		}
	}
	for name, test := range map[string]struct {
		fault func(*run)
		fails int
	}{
		"no fault":           {func(*run) {}, none},
		"a stalled receiver": {func(r *run) { squeeze(r, r.arrived[199].at) }, none},
		"unanswered":         {func(r *run) { r.book.refused-- }, totals},
		"miscounted":         {func(r *run) { r.counted.Accepted++ }, totals},
		"lost":               {func(r *run) { r.arrived = r.arrived[1:] }, deliveries},
		"repeated":           {func(r *run) { r.arrived = append(r.arrived, r.arrived[199]) }, deliveries},
		"altered":            {func(r *run) { r.arrived[7].payload += " " }, deliveries},
		"left in the queue":  {func(r *run) { r.book.left = 1 }, deliveries},
		"too fast":           {func(r *run) { squeeze(r, r.book.start.Add(time.Second)) }, pace},
	} {
		r := faultlessRun()
		test.fault(&r)
		for i, c := range r.book.check(r.arrived, r.counted) {
			if c.passed == (i == test.fails) {
				t.Errorf("%s: passed is %v for %q", name, c.passed, c.text)
			}
		}
	}
}
