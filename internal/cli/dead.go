package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/internal/cli/remote"
	"github.com/weirq/weir/internal/cli/screen"
	"github.com/weirq/weir/queue/spec"
)

const (
	deadPage = 100
	// deadCell is the most characters of a payload or an error in a table.
	deadCell = 60
)

type deadCommand struct {
	List   deadListCommand   `cmd:"" default:"withargs" help:"List dead jobs, oldest first. The word list may be left out."`
	Replay deadReplayCommand `cmd:"" help:"Put dead jobs back in their queue."`
	Delete deadDeleteCommand `cmd:"" help:"Delete dead jobs."`
}

func (*deadCommand) Help() string {
	return `Examples:

  weir dead sms
  weir dead replay sms
  weir dead delete sms --all`
}

type deadListCommand struct {
	Queue string `arg:"" help:"The queue."`
	Limit *uint  `placeholder:"N" help:"The most jobs to list; 0 is all (default: 100, or all with --json)."`
	Common
}

func (*deadListCommand) Help() string {
	return `With --json, each job is one line, with its whole payload. Examples:

  weir dead sms
  weir dead sms --json | jq -r '.payload_base64 | @base64d'`
}

func (c *deadListCommand) Run(ctx context.Context, std *IO) error {
	client, err := c.connect(c.Queue)
	if err != nil {
		return err
	}
	table := [][]string{{"ID", "DIED", "FAILURES", "KEY", "PAYLOAD", "LAST ERROR"}}
	var total int64
	for page, err := range c.pages(ctx, client) {
		if err != nil {
			return err
		}
		total = page.Total
		for _, job := range page.Jobs {
			if !c.JSON {
				table = append(table, deadRow(job))
			} else if err := screen.JSON(std.Out, job); err != nil {
				return err
			}
		}
	}
	listed := int64(len(table) - 1)
	switch {
	case c.JSON:
		return nil
	case listed == 0:
		return screen.Line(std.Out, "Queue %s has no dead jobs.", c.Queue)
	case listed < total:
		table = append(table, nil)
		return cmp.Or(screen.Table(std.Out, table), screen.Line(std.Out, "%d of %s; --limit 0 lists all.", listed, count(total, "dead job")))
	}
	return screen.Table(std.Out, table)
}

func deadRow(job spec.DeadJob) []string {
	return []string{
		job.ID, moment(job.DiedAt), strconv.Itoa(job.Attempts), cmp.Or(job.Key, nothing),
		cmp.Or(screen.Shorten(string(job.Payload), deadCell), nothing), screen.Shorten(job.LastError, 2*deadCell),
	}
}

func (c *deadListCommand) most() uint {
	switch {
	case c.Limit == nil && !c.JSON:
		return deadPage
	case c.Limit == nil || *c.Limit == 0:
		return math.MaxUint
	}
	return *c.Limit
}

func (c *deadListCommand) pages(ctx context.Context, client *remote.Client) iter.Seq2[spec.DeadPage, error] {
	return func(yield func(spec.DeadPage, error) bool) {
		request := onQueue(http.MethodGet, c.Queue, "dead")
		for left := c.most(); left > 0; {
			request.Query.Set("limit", fmt.Sprint(min(left, deadPage)))
			page, err := remote.Call[spec.DeadPage](ctx, client, request)
			if !yield(page, err) || page.Next == "" {
				return
			}
			left -= uint(len(page.Jobs))
			request.Query.Set("cursor", page.Next)
		}
	}
}

// DeadJobs picks some or all of a queue's dead jobs. It is exported so that kong can fill it.
type DeadJobs struct {
	Queue string   `arg:"" help:"The queue."`
	IDs   []string `arg:"" optional:"" name:"id" help:"The jobs, as the list shows them."`
	Common
}

func (d *DeadJobs) request(method string, below ...string) remote.Request {
	request := onQueue(method, d.Queue, below...)
	if len(d.IDs) > 0 {
		request.Body, _ = json.Marshal(body.IDs{IDs: d.IDs}) // strings always marshal
	}
	return request
}

// missing reports the named jobs that the server did not find dead.
func (d *DeadJobs) missing(found int64) error {
	named := int64(len(slices.Compact(slices.Sorted(slices.Values(d.IDs)))))
	if found >= named {
		return nil
	}
	return exitWith(exitNotFound, fmt.Errorf("%d of the ids named no dead job: list them with `weir dead %s`", named-found, d.Queue))
}

type deadReplayCommand struct{ DeadJobs }

func (*deadReplayCommand) Help() string {
	return `With no ids, all are replayed. They keep to the queue's rate. Examples:

  weir dead replay sms
  weir dead replay sms ID ID`
}

func (c *deadReplayCommand) Run(ctx context.Context, std *IO) error {
	client, err := c.connect(c.Queue)
	if err := cmp.Or(err, checkIDs(c.IDs...)); err != nil {
		return err
	}
	reply, err := remote.Call[spec.Replayed](ctx, client, c.request(http.MethodPost, "dead", "replay"))
	if err != nil {
		return err
	}
	if err := report(&c.Common, std, reply, "Replayed %s.", count(reply.Replayed, "job")); err != nil {
		return err
	}
	if reply.Remaining > 0 {
		return exitWith(exitFull, fmt.Errorf("the queue has no room for %s: replay again once it has drained", count(reply.Remaining, "more dead job")))
	}
	return c.missing(reply.Replayed)
}

type deadDeleteCommand struct {
	DeadJobs
	All bool `help:"Delete every dead job of the queue."`
	Confirmation
}

func (*deadDeleteCommand) Help() string {
	return `Examples:

  weir dead delete sms ID ID
  weir dead delete sms --all`
}

func (c *deadDeleteCommand) Run(ctx context.Context, std *IO) error {
	client, err := c.connect(c.Queue)
	if err := cmp.Or(err, checkIDs(c.IDs...)); err != nil {
		return err
	}
	// A script whose list of ids came out empty must not delete everything.
	if c.All == (len(c.IDs) > 0) {
		return usagef("give either the ids of the jobs to delete, or --all")
	}
	err = c.confirm(ctx, std, client, c.Queue, func(s spec.Stats) string {
		return fmt.Sprintf("Delete %s of queue %s?", count(cmp.Or(int64(len(c.IDs)), s.Dead), "dead job"), c.Queue)
	})
	if err != nil {
		return err
	}
	reply, err := remote.Call[body.Deleted](ctx, client, c.request(http.MethodDelete, "dead"))
	if err != nil {
		return err
	}
	return cmp.Or(report(&c.Common, std, reply, "Deleted %s.", count(reply.Deleted, "dead job")), c.missing(reply.Deleted))
}
