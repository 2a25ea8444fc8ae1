package demo

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weirq/weir/queue/spec"
)

// ledger is the producer's own record of the burst.
type ledger struct {
	start            time.Time
	offered, refused int
	accepted         map[string]string // payloads by job id
	left             int64             // jobs still in the queue at the end
}

type check struct {
	passed bool
	text   string
}

// check sets the ledger against what the sample server saw and what Weir counted.
func (l ledger) check(arrived []arrival, counted spec.Counts) []check {
	seen := map[string]bool{}
	var repeated, altered int
	for _, a := range arrived {
		switch payload, accepted := l.accepted[a.id]; {
		case !accepted || payload != a.payload:
			altered++
		case seen[a.id]:
			repeated++
		default:
			seen[a.id] = true
		}
	}
	lost := len(l.accepted) - len(seen)
	rate, busiest, early := l.pace(arrived)
	return []check{{
		l.offered == len(l.accepted)+l.refused && counted.Offered == int64(l.offered) && counted.Accepted == int64(len(l.accepted)),
		fmt.Sprintf("%s offered = %s accepted + %s refused with 429", humanize.Comma(int64(l.offered)), humanize.Comma(int64(len(l.accepted))), humanize.Comma(int64(l.refused))),
	}, {
		lost == 0 && repeated == 0 && altered == 0 && l.left == 0,
		fmt.Sprintf("%s delivered: %d lost, %d repeated, %d altered", humanize.Comma(int64(len(seen))), lost, repeated, altered),
	}, {
		len(arrived) > 0 && early == 0,
		fmt.Sprintf("%.1f a second against a limit of %d: %d early, %d in the busiest second", rate, burstRate, early, busiest),
	}}
}

// pace measures the arrivals. One is early if the rate could not have let that
// many start since the first submit. Unlike the busiest second, that count
// cannot be raised by a sample server that stalls and then reads several at once.
func (l ledger) pace(arrived []arrival) (rate float64, busiest, early int) {
	const tolerance = 10 * time.Millisecond
	oldest := 0
	for i, a := range arrived {
		if a.at.Sub(l.start)+tolerance < time.Duration(i)*time.Second/burstRate {
			early++
		}
		for a.at.Sub(arrived[oldest].at) >= time.Second {
			oldest++
		}
		busiest = max(busiest, i-oldest+1)
	}
	if last := len(arrived) - 1; last > 0 {
		rate = float64(last) / arrived[last].at.Sub(arrived[0].at).Seconds()
	}
	return rate, busiest, early
}
