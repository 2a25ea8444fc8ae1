package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/loadtest/peers/internal/score"
)

// Row is one kind of work, done by each side in turn.
type Row struct {
	Name    string
	Sides   []Side
	Targets []score.Target
}

// Side is one system's way of doing a row's work.
type Side struct {
	Name string
	Run  Run
	// Once marks a side that is too slow to repeat, or that is there only for information.
	Once bool
}

// Plan says which rows to run, and how hard.
type Plan struct {
	Only    []string `placeholder:"ROW" help:"Rows to run. A name also selects those that start with it and a hyphen."`
	Sides   []string `placeholder:"SIDE" help:"Sides to run, such as weir,river."`
	Runs    int      `default:"${runs}" help:"Runs of each side; the table shows the median."`
	Scale   float64  `default:"1" help:"Factor on every job count and duration."`
	Profile string   `type:"path" placeholder:"DIR" help:"Record each Weir process with perf, below this directory."`
	List    bool     `help:"List the rows and their sides, and run nothing."`
}

// Validate refuses a plan that would measure nothing, or run without bound.
func (p Plan) Validate() error {
	if p.Runs < 1 || p.Runs > 100 || !(p.Scale >= 0.01 && p.Scale <= 10) {
		return errors.New("--runs must be 1 to 100, and --scale 0.01 to 10")
	}
	return nil
}

// Execute prints each row as it finishes, and to log why a run failed. A missed target is no error.
func (p Plan) Execute(ctx context.Context, rows []Row, table score.Table, log io.Writer) error {
	rows, err := p.choose(rows)
	if err != nil {
		return err
	}
	if p.List {
		for _, row := range rows {
			fmt.Fprintf(table.Out, "%-18s %s\n", row.Name, strings.Join(row.sideNames(), ", "))
		}
		return nil
	}
	// Building first keeps the compiler out of the runs.
	for _, program := range []proctest.Program{proctest.Ingress, proctest.Worker, proctest.Weir, proctest.NATS} {
		if _, err := proctest.Build(program); err != nil {
			return err
		}
	}
	began := time.Now()
	defer func() { fmt.Fprintf(log, "\nTook %s.\n", time.Since(began).Round(time.Second)) }()
	table.Header()
	var failed []string
	for _, row := range rows {
		results := p.measure(ctx, row)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		table.Row(row.Name, results, row.Targets)
		for _, side := range results {
			if side.Err != nil {
				fmt.Fprintf(log, "%s, %s: %v\n", row.Name, side.Name, side.Err)
				failed = append(failed, row.Name)
			}
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("runs failed in %s", strings.Join(slices.Compact(failed), ", "))
	}
	return nil
}

// measure alternates the sides, so that a slow spell of the machine falls on all of them.
func (p Plan) measure(ctx context.Context, row Row) []score.Side {
	results := make([]score.Side, len(row.Sides))
	for run := range p.Runs {
		for i, side := range row.Sides {
			if results[i].Err != nil || side.Once && run > 0 || ctx.Err() != nil {
				continue
			}
			readings, err := execute(ctx, p.Scale, p.profiler(row, side), side.Run)
			results[i] = score.Side{Name: side.Name, Readings: append(results[i].Readings, readings...), Err: err}
		}
	}
	return results
}

func (p Plan) profiler(row Row, side Side) *profiler {
	if p.Profile == "" {
		return new(profiler)
	}
	return &profiler{dir: filepath.Join(p.Profile, row.Name, side.Name)}
}

func (p Plan) choose(rows []Row) ([]Row, error) {
	for _, name := range p.Only {
		if !slices.ContainsFunc(rows, func(row Row) bool { return row.answersTo(name) }) {
			return nil, fmt.Errorf("no row is called %q: see --list", name)
		}
	}
	for _, name := range p.Sides {
		if !slices.ContainsFunc(rows, func(row Row) bool { return slices.Contains(row.sideNames(), name) }) {
			return nil, fmt.Errorf("no side is called %q: see --list", name)
		}
	}
	var chosen []Row
	for _, row := range rows {
		if len(p.Sides) > 0 {
			row.Sides = slices.DeleteFunc(slices.Clone(row.Sides), func(s Side) bool { return !slices.Contains(p.Sides, s.Name) })
		}
		if len(row.Sides) > 0 && (len(p.Only) == 0 || slices.ContainsFunc(p.Only, row.answersTo)) {
			chosen = append(chosen, row)
		}
	}
	if len(chosen) == 0 {
		return nil, errors.New("none of these rows has any of these sides: see --list")
	}
	return chosen, nil
}

func (r Row) answersTo(name string) bool { return strings.HasPrefix(r.Name+"-", name+"-") }

func (r Row) sideNames() []string {
	var names []string
	for _, side := range r.Sides {
		names = append(names, side.Name)
	}
	return names
}
