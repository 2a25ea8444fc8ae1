package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/weirq/weir/internal/cli/remote"
	"github.com/weirq/weir/internal/cli/screen"
	"github.com/weirq/weir/internal/config"
	"github.com/weirq/weir/queue/spec"
)

// maxSettingDepth is that of per_key.overrides.KEY.rate.
const maxSettingDepth = 4

type setCommand struct {
	Queue    string   `arg:"" help:"The queue, or with --budget the budget."`
	Settings []string `arg:"" optional:"" name:"setting" sep:"none" help:"NAME=VALUE, as in the config file. NAME= returns to the default."`
	Rate     string   `placeholder:"RATE" help:"The same as rate=RATE."`
	Key      key      `placeholder:"KEY" help:"Override rate, burst, concurrency or capacity for this key alone."`
	Create   bool     `xor:"kind" help:"Create the queue if there is none."`
	Budget   bool     `xor:"kind" help:"Change a budget instead of a queue."`
	Common
}

func (*setCommand) Help() string {
	return `Examples:

  weir set sms rate=50/s
  weir set sms retry.attempts=5 'quotas=[10/s, 50000/24h]'
  weir set sms ramp_up=
  weir set sms --key acme rate=20/s
  weir set mail rate=10/s --create`
}

func (c *setCommand) Run(ctx context.Context, std *IO) error {
	client, err := c.connect(c.Queue)
	if err != nil {
		return err
	}
	request := onQueue(http.MethodPatch, c.Queue)
	request.Header = http.Header{"Content-Type": {"application/merge-patch+json"}}
	if request.Body, err = c.patch(); err != nil {
		return exitWith(ExitUsage, err)
	}
	if c.Budget {
		request.Path[0] = "budgets"
		budget, err := remote.Call[spec.Budget](ctx, client, request)
		if err != nil {
			return err
		}
		return showSettings(&c.Common, std.Out, budget, settingRows(budget))
	}
	q, err := remote.Call[spec.Queue](ctx, client, request)
	if problem, ok := errors.AsType[*remote.Problem](err); ok && problem.Reason == spec.NoQueue {
		if !c.Create {
			return exitWith(exitNotFound, fmt.Errorf("there is no queue %q: check the name with `weir queues`, or add --create", c.Queue))
		}
		request.Method, request.Header = http.MethodPut, nil
		q, err = remote.Call[spec.Queue](ctx, client, request)
	}
	if err != nil {
		return err
	}
	return showSettings(&c.Common, std.Out, q, settingRows(q.Settings))
}

func showSettings[Reply spec.Queue | spec.Budget](c *Common, out io.Writer, reply Reply, table [][]string) error {
	if c.JSON {
		return screen.JSON(out, reply)
	}
	return screen.Table(out, table)
}

// patch joins the assignments into one merge patch, so that they apply together or not at all.
func (c *setCommand) patch() ([]byte, error) {
	assignments := slices.Clone(c.Settings)
	if c.Rate != "" {
		assignments = append(assignments, "rate="+c.Rate)
	}
	if len(assignments) == 0 {
		return nil, errors.New("nothing to change: add a setting, such as rate=50/s")
	}
	patch, given := []byte("{}"), map[string]bool{}
	for _, assignment := range assignments {
		path, one, err := c.parseAssignment(assignment)
		if err != nil {
			return nil, err
		}
		name := strings.Join(path, ".")
		if patch, err = jsonpatch.MergeMergePatches(patch, one); err != nil || given[name] {
			return nil, fmt.Errorf("%.80q contradicts an earlier setting: give each once", assignment)
		}
		given[name] = true
	}
	return patch, nil
}

// parseAssignment turns a.b=value into its path and the merge patch {"a": {"b": value}}.
func (c *setCommand) parseAssignment(assignment string) (path []string, patch []byte, err error) {
	name, text, ok := strings.Cut(assignment, "=")
	path = strings.Split(strings.TrimSpace(name), ".")
	if !ok || slices.Contains(path, "") || len(path) > maxSettingDepth {
		return nil, nil, fmt.Errorf("%.80q is not a setting: write NAME=VALUE, such as rate=50/s", assignment)
	}
	if c.Key != "" {
		path = slices.Concat([]string{"per_key", "overrides", string(c.Key)}, path)
	}
	convert := config.Setting[spec.Settings]
	if c.Budget {
		convert = config.Setting[spec.Budget]
	}
	if patch, err = convert(path, text); err != nil {
		return nil, nil, fmt.Errorf("%.80q: %w", assignment, err)
	}
	for i := range slices.Backward(path) {
		// A merge patch is exact about letter case; only the name of a key must keep it.
		if i != 2 {
			path[i] = strings.ToLower(path[i])
		}
		if patch, err = json.Marshal(map[string]json.RawMessage{path[i]: patch}); err != nil {
			return nil, nil, err
		}
	}
	return path, patch, nil
}
