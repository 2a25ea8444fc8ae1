package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/internal/api/jobtext"
	"github.com/weirq/weir/internal/cli/remote"
	"github.com/weirq/weir/internal/cli/screen"
	"github.com/weirq/weir/internal/cli/upload"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/spec"
)

type submitCommand struct {
	Queue  string  `arg:"" help:"The queue."`
	File   string  `arg:"" optional:"" help:"The file to read; - or none is standard input."`
	Data   *string `short:"d" placeholder:"TEXT" help:"Submit this text as one job."`
	Format format  `placeholder:"FORMAT" help:"raw (one job), csv, jsonl (a payload a line) or batch (lines of the batch API). Default: by the file's extension."`

	Key         key           `group:"Jobs" xor:"key" placeholder:"KEY" help:"The tenant, for per-key limits."`
	ID          string        `group:"Jobs" name:"id" aliases:"idempotency-key" placeholder:"TEXT" help:"Idempotency key. For a file, the start of each row's; its id column or line number follows."`
	Priority    jobs.Priority `group:"Jobs" placeholder:"LEVEL" help:"high, normal or low."`
	Delay       string        `group:"Jobs" placeholder:"WHEN" help:"Start no sooner than this duration or RFC 3339 time."`
	TTL         *string       `group:"Jobs" name:"ttl" placeholder:"DURATION" help:"Expire if not started by then."`
	Cost        *string       `group:"Jobs" placeholder:"N" help:"What each job counts for in rates and quotas."`
	ContentType string        `group:"Jobs" placeholder:"TYPE" help:"Default: application/json for JSON, else by the content."`

	FileFlags `embed:"" group:"Files"`

	Wait     *spec.Duration `placeholder:"DURATION" help:"Refuse jobs once the queue has been full this long (default: no limit)."`
	RetryFor spec.Duration  `default:"1m" placeholder:"DURATION" help:"How long to ride out a server that goes away (default: ${default})."`
	Common
}

func (*submitCommand) Help() string {
	return `Jobs go in the order of the file, and wait while the queue is full. A CSV row becomes a JSON object of its cells, as text. With --id-column or --id, running the same command again adds no job twice. Examples:

  weir submit sms --data '{"to": "+442079460000"}' --priority high --ttl 2m
  weir submit sms campaign.csv --id spring --id-column id --key-column sender
  ./export | weir submit sms --format jsonl
  weir submit thumbnails photo.jpg --format raw`
}

func (c *submitCommand) Run(ctx context.Context, std *IO) error {
	client, err := c.connect(c.Queue)
	if err != nil {
		return err
	}
	fields, err := c.fields()
	if err != nil {
		return exitWith(ExitUsage, err)
	}
	format, err := c.format()
	if err != nil {
		return exitWith(ExitUsage, err)
	}
	in, err := c.open(std)
	if err != nil {
		return err
	}
	defer in.Close()
	if format == formatRaw || format == "" {
		return c.submitOne(ctx, std, client, in, fields)
	}
	t := newTally(std, c.JSON)
	err = c.upload(client, t.add, t.delayed).Run(ctx, c.jobs(format, t.watch(in), fields, t.titled))
	return t.finish(err, c.rerunAdvice())
}

// fields checks the flags once, rather than have every line refused for the same reason.
func (c *submitCommand) fields() (body.BatchLine, error) {
	f := body.BatchLine{ContentType: c.ContentType, Key: string(c.Key), IdempotencyKey: c.ID, Delay: c.Delay}
	check := jobs.Request{ContentType: c.ContentType, IdempotencyKey: c.ID}
	if c.Priority != jobs.Normal {
		f.Priority = c.Priority.String()
	}
	if c.TTL != nil {
		if err := jobtext.SetTTL(&check, *c.TTL); err != nil {
			return f, fmt.Errorf("--ttl: %w", err)
		}
		f.TTL = *c.TTL
	}
	if c.Cost != nil {
		if err := jobtext.SetCost(&check, *c.Cost); err != nil {
			return f, fmt.Errorf("--cost: %w", err)
		}
		f.Cost = check.Cost
	}
	if c.Delay != "" {
		if err := jobtext.SetDelay(&check, c.Delay); err != nil {
			return f, fmt.Errorf("--delay: %w", err)
		}
	}
	return f, check.Validate()
}

func (c *submitCommand) open(std *IO) (io.ReadCloser, error) {
	switch {
	case c.Data != nil && c.File != "":
		return nil, usagef("give either a file or --data, not both")
	case c.Data != nil:
		return io.NopCloser(strings.NewReader(*c.Data)), nil
	case c.File == "" && screen.IsTerminal(std.In):
		return nil, usagef("nothing to submit: name a file, pipe one in, or use --data")
	case c.File == "" || c.File == "-":
		return io.NopCloser(std.In), nil
	}
	file, err := os.Open(c.File)
	if err != nil {
		return nil, exitWith(exitNotFound, fmt.Errorf("cannot open %.200q: %w; to submit the text itself, use --data", c.File, errors.Unwrap(err)))
	}
	return file, nil
}

func (c *submitCommand) upload(client *remote.Client, onResults func([]upload.Result) error, onDelay func(error)) *upload.Upload {
	u := &upload.Upload{
		Client: client, Queue: c.Queue, Wait: upload.Forever, RetryFor: time.Duration(c.RetryFor),
		OnResults: onResults, OnDelay: onDelay,
	}
	if c.Wait != nil {
		u.Wait = max(time.Duration(*c.Wait), 0)
	}
	return u
}

func (c *submitCommand) submitOne(ctx context.Context, std *IO, client *remote.Client, in io.Reader, fields body.BatchLine) error {
	payload, err := interruptibly(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(in, jobs.MaxPayload+1)) })
	if err := cmp.Or(err, c.checkOne(payload)); err != nil {
		return err
	}
	fields.ContentType = cmp.Or(fields.ContentType, contentType(payload))
	fields.PayloadBase64 = payload
	one := func(yield func(upload.Job, error) bool) {
		yield(upload.Job{Line: 1, BatchLine: fields}, nil)
	}
	printID := func(results []upload.Result) error {
		if len(results) == 0 {
			return nil
		}
		r := results[0]
		if r.Err != nil {
			return r.Err
		}
		r.Line = 0
		return report(&c.Common, std, r, "%s", r.ID)
	}
	return c.upload(client, printID, newTally(std, c.JSON).delayed).Run(ctx, one)
}

func (c *submitCommand) rerunAdvice() string {
	if c.ID != "" || c.IDColumn != "" {
		return "a rerun with the same ids adds no job twice"
	}
	return "a rerun would add these jobs again, since there was no --id or --id-column"
}
