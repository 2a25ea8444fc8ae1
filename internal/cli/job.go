package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/weirq/weir/internal/cli/remote"
	"github.com/weirq/weir/internal/cli/screen"
	"github.com/weirq/weir/queue/spec"
)

type jobCommand struct {
	Queue string `arg:"" help:"The queue."`
	ID    string `arg:"" name:"id" help:"The id that submit gave."`
	Common
}

func (*jobCommand) Help() string {
	return `Example:

  weir job sms "$(weir submit sms --data hello)"`
}

func (c *jobCommand) Run(ctx context.Context, std *IO) error {
	client, err := c.connect(c.Queue)
	if err := cmp.Or(err, checkIDs(c.ID)); err != nil {
		return err
	}
	job, err := remote.Call[spec.Status](ctx, client, onQueue(http.MethodGet, c.Queue, "jobs", c.ID))
	if err != nil {
		return err
	}
	if c.JSON {
		return screen.JSON(std.Out, job)
	}
	table := [][]string{
		{"Id", job.ID}, {"State", string(job.State)}, {"Key", job.Key}, {"Priority", job.Priority},
		{"Cost", nonZero(job.Cost)}, {"Failures", nonZero(int64(job.Attempts))},
		{"Accepted", moment(job.AcceptedAt)}, {"Due", moment(job.DueAt)}, {"Expires", moment(job.ExpiresAt)},
		{"Died", moment(job.DiedAt)}, {"Last error", job.LastError},
	}
	return screen.Table(std.Out, slices.DeleteFunc(table, func(row []string) bool { return row[1] == "" }))
}

func nonZero(n int64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}

// checkIDs refuses an empty id, which is what an unset variable gives.
func checkIDs(ids ...string) error {
	if slices.Contains(ids, "") {
		return usagef("a job id is empty: give the id that submit printed")
	}
	return nil
}

type cancelCommand struct {
	Queue string   `arg:"" help:"The queue."`
	IDs   []string `arg:"" name:"id" help:"The jobs to cancel."`
	Common
}

func (*cancelCommand) Help() string {
	return `A job that runs or has finished cannot be cancelled. Example:

  id=$(weir submit sms --data hello --delay 1h)
  weir cancel sms "$id"`
}

// Run goes on past a job that is unknown or has started, and fails at the end.
func (c *cancelCommand) Run(ctx context.Context, std *IO) error {
	client, err := c.connect(c.Queue)
	if err := cmp.Or(err, checkIDs(c.IDs...)); err != nil {
		return err
	}
	var failures []error
	for _, id := range c.IDs {
		job, err := remote.Call[spec.Status](ctx, client, onQueue(http.MethodDelete, c.Queue, "jobs", id))
		if p, ok := errors.AsType[*remote.Problem](err); ok && (p.Reason == spec.NoJob || p.Reason == spec.TooLate) {
			failures = append(failures, fmt.Errorf("%s: %w", screen.Text(id), err))
			continue
		}
		if err == nil {
			err = report(&c.Common, std, job, "Cancelled %s.", id)
		}
		if err != nil {
			return errors.Join(append(failures, err)...)
		}
	}
	return errors.Join(failures...)
}
