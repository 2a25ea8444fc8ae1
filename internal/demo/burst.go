package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/internal/cli/remote"
)

const (
	burstQueue    = "sms"
	burstRate     = 100
	burstCapacity = 500

	stepsPerSecond = 10
	step           = time.Second / stepsPerSecond
	// lastSecond ends a run that is stuck, well within the 20 s that the demo promises.
	lastSecond = 15
)

// offers is how many jobs the producer sends in each second.
var offers = []int{700, 400, 50}

// second is one row of the chart.
type second struct {
	accepted, refused, delivered int
	depth                        int64
}

// burst fires the offers, draws each second until the queue is empty, and checks the totals.
func (d *Demo) burst(ctx context.Context) error {
	d.chart.heading()
	book := ledger{start: time.Now(), accepted: map[string]string{}}
	for n := range lastSecond {
		row, err := d.runSecond(ctx, &book, n)
		if err != nil {
			return err
		}
		d.chart.row(n+1, row)
		if book.left = row.depth; book.left == 0 && n >= len(offers)-1 {
			break
		}
	}
	stats, err := d.stats(ctx)
	if err != nil {
		return err
	}
	checks := book.check(d.arrivals.all(), stats.Totals)
	d.chart.verdict(checks)
	if slices.ContainsFunc(checks, func(c check) bool { return !c.passed }) {
		return errors.New("the totals do not add up; if the machine was not overloaded, please report this output as a bug")
	}
	return nil
}

func (d *Demo) runSecond(ctx context.Context, book *ledger, n int) (row second, err error) {
	from := book.start.Add(time.Duration(n) * time.Second)
	to := from.Add(time.Second)
	for i := 0; n < len(offers) && i < stepsPerSecond; i++ {
		if err := sleepUntil(ctx, from.Add(time.Duration(i)*step)); err != nil {
			return row, err
		}
		if err := d.offer(ctx, book, &row, offers[n]/stepsPerSecond); err != nil {
			return row, err
		}
	}
	if err := sleepUntil(ctx, to); err != nil {
		return row, err
	}
	stats, err := d.stats(ctx)
	row.depth = stats.Depth
	for _, a := range d.arrivals.all() {
		// The last row takes those that came while the stats were being read.
		if !a.at.Before(from) && (a.at.Before(to) || row.depth == 0 && n >= len(offers)-1) {
			row.delivered++
		}
	}
	return row, err
}

func (d *Demo) offer(ctx context.Context, book *ledger, row *second, count int) error {
	lines := make([]body.BatchLine, count)
	for i := range lines {
		book.offered++
		lines[i] = textMessage(book.offered)
	}
	results, err := d.submit(ctx, burstQueue, lines)
	for i, result := range results {
		switch result.Status {
		case http.StatusAccepted:
			row.accepted++
			book.accepted[result.ID] = string(lines[i].Payload)
		case http.StatusTooManyRequests:
			row.refused++
			book.refused++
		default:
			return (*remote.Problem)(&result.Refusal)
		}
	}
	return err
}

func textMessage(n int) body.BatchLine {
	return body.BatchLine{Payload: fmt.Appendf(nil, `{"to":"+1202555%04d","text":"Order %d has shipped"}`, 100+n%100, n)}
}

// arrival is one delivery, as the sample server saw it.
type arrival struct {
	at          time.Time
	id, payload string
}

// arrivals is the sample server's record of the burst, oldest first.
type arrivals struct {
	mu   sync.Mutex
	list []arrival
}

// maxArrivals is far more than the burst holds. It bounds the record while --stay runs on.
const maxArrivals = 10_000

func (a *arrivals) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	payload, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.list) < maxArrivals {
		a.list = append(a.list, arrival{time.Now(), r.Header.Get("Weir-Job-Id"), string(payload)})
	}
}

func (a *arrivals) all() []arrival {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.list)
}
