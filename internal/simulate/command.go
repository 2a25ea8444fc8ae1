// Package simulate is `weir simulate`: it runs arrivals through limits and
// queues on fake time, and compares what comes out.
package simulate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weirq/weir/internal/cli"
	"github.com/weirq/weir/internal/cli/screen"
	"github.com/weirq/weir/internal/config"
	"github.com/weirq/weir/internal/simulate/arrivals"
	"github.com/weirq/weir/internal/simulate/chart"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

const maxSubjects = 16

// Command holds the flags.
type Command struct {
	File string `arg:"" optional:"" help:"A file of arrival times, or - for standard input: a list, a CSV table or an access log."`

	Limit  []subject `short:"l" sep:"none" placeholder:"LIMIT" help:"A limit or a queue to try, written as above. Repeat it to compare several."`
	Config string    `placeholder:"FILE" help:"Try the queues of this config file."`
	Queue  []string  `placeholder:"NAME" help:"The queues of --config to try (default: all)."`

	Pattern arrivals.Pattern `placeholder:"NAME" help:"The arrivals, with no file: spike (default), steady, random or burst."`
	Offer   shaper.Rate      `placeholder:"RATE" help:"The pattern's rate (default: 5/s)."`
	For     spec.Duration    `placeholder:"TIME" help:"The pattern's length (default: 1m)."`

	JobTime spec.Duration `default:"100ms" placeholder:"TIME" help:"How long the server takes over one job (default: 100ms)."`
	Window  spec.Duration `default:"1s" placeholder:"TIME" help:"The length of the worst window (default: 1s)."`
	JSON    bool          `help:"Print JSON."`
	HTML    string        `name:"html" placeholder:"FILE" help:"Write the results and their chart as one web page."`
	SVG     string        `name:"svg" placeholder:"FILE" help:"Write the chart alone, as an image."`

	Layout arrivals.Layout `embed:"" group:"Reading a file"`
}

// Help is the text below the usage line.
func (*Command) Help() string {
	return `Nothing is contacted. With no limit named, two buckets, a plain buffer and a paced queue are compared.

Limits, stacked with + if all must pass:
  token_bucket 10/s, burst 100, max_wait 50ms
  leaky_bucket 10/s, burst 100
  fixed_window 600/m
  sliding_window 10/s + sliding_window 5/500ms
  concurrency 20
  sample 10%
  queue 10/s, burst 1, capacity 1000, concurrency 4, quota 500/h

Patterns:
  spike    steady, but at ten times --offer for the second tenth of the time
  steady   evenly spaced
  random   independent arrivals, the same on every run
  burst    the whole count at the start of each period: --offer 100/10s

Examples:
  weir simulate --html chart.html
  weir simulate -l 'fixed_window 10/s' -l 'sliding_window 10/s' --pattern random --offer 12/s
  weir simulate arrivals.csv --config weir.yaml --queue sms`
}

// defaultLimits are compared when none is named.
var defaultLimits = []string{
	"token_bucket 10/s, burst 100",
	"leaky_bucket 10/s, burst 100",
	"queue unlimited, concurrency 4",
	"queue 10/s",
}

// Validate is called by kong, which reports an error as a wrong command line.
func (c *Command) Validate() error {
	switch {
	case c.File != "" && (c.Pattern != "" || !c.Offer.IsZero() || c.For != 0):
		return errors.New("--pattern, --offer and --for make arrivals, and so does a file: use one or the other")
	case c.File == "" && c.Layout.IsSet():
		return errors.New("the flags for reading a file need one: name it, or - for standard input")
	case c.Offer.IsUnlimited():
		return errors.New("--offer cannot be unlimited: for many at once, use --pattern burst --offer 1000/m")
	case c.For < 0 || c.JobTime < 0:
		return errors.New("--for and --job-time cannot be negative")
	case c.Window <= 0:
		return errors.New("--window must be above zero")
	case len(c.Queue) > 0 && c.Config == "":
		return errors.New("--queue names a queue of --config: add that, or describe one, as in --limit 'queue 10/s, capacity 1000'")
	}
	return nil
}

// Run runs the simulation and prints its results.
func (c *Command) Run(std *cli.IO) error {
	subjects, err := c.subjects()
	if err != nil {
		return err
	}
	offered, source, err := c.offered(std.In)
	if err != nil {
		return err
	}
	if len(offered) == 0 {
		return fmt.Errorf("%s gives no arrivals: there must be at least one", source)
	}
	window, jobTime := time.Duration(c.Window), time.Duration(c.JobTime)
	r := report{
		Source: source, Offered: len(offered), Length: secondsOf(offered[len(offered)-1].Sub(offered[0])),
		Window: secondsOf(window), WorstWindow: busiest(offered, window), JobTime: secondsOf(jobTime),
	}
	picture := chart.New(offered, window)
	for _, s := range subjects {
		t, err := s.run(offered, jobTime)
		if err != nil {
			return err
		}
		r.Results = append(r.Results, summarize(s, t, offered[0], window))
		// A chart holds on to each trace, which is large.
		if c.HTML != "" || c.SVG != "" {
			picture.Add(s.name, t.started, t.refused, t.waiting)
		}
	}
	page := func(w io.Writer) error {
		return picture.HTML(w, chart.Text{Headline: r.headline(), Table: r.rows(), Notes: r.notes()})
	}
	if err := errors.Join(c.save(c.HTML, page), c.save(c.SVG, picture.SVG)); err != nil {
		return err
	}
	if c.JSON {
		return screen.JSON(std.Out, r)
	}
	return r.print(std.Out)
}

func (c *Command) subjects() ([]subject, error) {
	subjects := slices.Clone(c.Limit)
	if c.Config != "" {
		queues, err := c.configuredQueues()
		if err != nil {
			return nil, err
		}
		subjects = append(subjects, queues...)
	}
	if len(subjects) > maxSubjects {
		return nil, fmt.Errorf("%d limits and queues are too many to compare: choose at most %d, with --limit and --queue", len(subjects), maxSubjects)
	}
	if len(subjects) > 0 {
		return subjects, nil
	}
	subjects = make([]subject, len(defaultLimits))
	for i, text := range defaultLimits {
		if err := subjects[i].UnmarshalText([]byte(text)); err != nil {
			return nil, err
		}
	}
	return subjects, nil
}

func (c *Command) configuredQueues() (subjects []subject, err error) {
	file, err := config.Load(c.Config, config.Needs{})
	if err != nil {
		return nil, err
	}
	if len(file.Queues) == 0 {
		return nil, fmt.Errorf("%s has no queues: add one, or use --limit", c.Config)
	}
	names := c.Queue
	if len(names) == 0 {
		names = file.Names()
	}
	for _, name := range names {
		q, found := file.Queues[name]
		if !found {
			return nil, fmt.Errorf("%s has no queue %.64q: it has %s", c.Config, name, strings.Join(file.Names(), ", "))
		}
		subjects = append(subjects, configured(name, q.Settings, file.Budgets[q.Budget]))
	}
	return subjects, nil
}

// offered returns the arrivals in order, and where they come from.
func (c *Command) offered(in io.Reader) (times []shaper.Time, source string, err error) {
	switch c.File {
	case "":
		pattern, offer := cmp.Or(c.Pattern, "spike"), cmp.Or(c.Offer, shaper.PerSecond(5))
		times, err = pattern.Generate(offer, cmp.Or(time.Duration(c.For), time.Minute))
		return times, fmt.Sprintf("%s at %v", pattern, offer), err
	case "-":
		source = "standard input"
	default:
		file, err := os.Open(c.File)
		if err != nil {
			return nil, "", err
		}
		defer file.Close()
		in, source = file, filepath.Base(c.File)
	}
	if times, err = arrivals.Read(in, c.Layout); err != nil {
		return nil, "", fmt.Errorf("%s: %w", source, err)
	}
	return times, source, nil
}

// save writes a file, if one is named.
func (c *Command) save(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	if sameFile(path, c.File) || sameFile(path, c.Config) {
		return fmt.Errorf("%s is an input, and the chart would replace it: choose another name", path)
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o666)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
