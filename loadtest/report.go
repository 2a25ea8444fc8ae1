package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/weirq/weir/loadtest/measure"
	"github.com/weirq/weir/loadtest/traffic"
)

var errBroken = errors.New("a check failed")

// console is where a command reports: results on out, and everything else on progress.
type console struct {
	out, progress io.Writer
	json          bool
}

type report interface {
	// table writes the report for people, with tabs between columns.
	table(w io.Writer)
	failures() []string
	err() error
}

// verdict is the part of every report that decides the exit code.
type verdict struct {
	Broken []string `json:"broken,omitempty"`
}

func (v *verdict) failures() []string { return v.Broken }

func (v *verdict) err() error {
	if len(v.Broken) > 0 {
		return errBroken
	}
	return nil
}

func (v *verdict) require(holds bool, format string, args ...any) {
	if !holds {
		v.Broken = append(v.Broken, fmt.Sprintf(format, args...))
	}
}

func (c *console) say(format string, args ...any) { fmt.Fprintf(c.progress, format+"\n", args...) }

// publish prints a report, and returns errBroken if it holds a failure.
func (c *console) publish(r report) error {
	if err := c.print(r); err != nil {
		return err
	}
	return r.err()
}

func (c *console) print(r report) error {
	if c.json {
		encoder := json.NewEncoder(c.out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	}
	w := tabwriter.NewWriter(c.out, 0, 0, 3, ' ', 0)
	r.table(w)
	fmt.Fprintln(w)
	for _, failure := range r.failures() {
		fmt.Fprintln(w, "FAIL:", failure)
	}
	if len(r.failures()) == 0 {
		fmt.Fprintln(w, "PASS")
	}
	return w.Flush()
}

// flow describes the stream of deliveries at the receiver.
type flow struct {
	Rate         float64 `json:"rate"`
	Busiest1s    int     `json:"busiest_1s"`
	Busiest100ms int     `json:"busiest_100ms"`
}

func flowOf(arrivals measure.Timeline) flow {
	return flow{Rate: arrivals.Rate(), Busiest1s: arrivals.Busiest(time.Second), Busiest100ms: arrivals.Busiest(100 * time.Millisecond)}
}

func writeSubmits(w io.Writer, t traffic.Submits) {
	var answers []string
	for _, answer := range slices.Sorted(maps.Keys(t.Answers)) {
		answers = append(answers, fmt.Sprintf("%d × %q", t.Answers[answer], answer))
	}
	fmt.Fprintf(w, "Offered\t%d: %s\n", t.Offered, strings.Join(answers, ", "))
	fmt.Fprintf(w, "Time to answer\t%v\n", t.AnswerLatency)
}

func writeDeliveries(w io.Writer, t traffic.Tally, f flow) {
	fmt.Fprintf(w, "Time to delivery\t%v\n", t.DeliveryLatency)
	fmt.Fprintf(w, "Delivered\t%d, with %d lost and %d repeated\n", t.Delivered, t.Lost, t.Repeated)
	fmt.Fprintf(w, "Rate\t%.1f/s; at most %d in 1 s and %d in 100 ms\n", f.Rate, f.Busiest1s, f.Busiest100ms)
	fmt.Fprintf(w, "Peak backlog\t%d\n", t.PeakBacklog)
}
