package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/internal/cli/remote"
	"github.com/weirq/weir/internal/cli/screen"
	"github.com/weirq/weir/queue/spec"
)

type queuesCommand struct {
	Queue string `arg:"" optional:"" help:"The queue to show in full."`
	Keys  int    `default:"10" placeholder:"N" help:"How many of its busiest and of its held keys to list (default: ${default})."`
	Common
}

func (*queuesCommand) Help() string {
	return `Examples:

  weir queues
  weir queues sms --keys 50
  weir queues sms --json | jq .stats.depth`
}

func (c *queuesCommand) Run(ctx context.Context, std *IO) error {
	if c.Queue != "" {
		return c.showOne(ctx, std.Out)
	}
	client, err := c.connect()
	if err != nil {
		return err
	}
	list, err := remote.Call[body.Queues](ctx, client, remote.Request{Method: http.MethodGet, Path: []string{"queues"}})
	if err != nil {
		return err
	}
	if c.JSON || len(list.Queues) == 0 {
		return report(&c.Common, std, list, "No queues yet. Create one with: weir set NAME rate=10/s --create")
	}
	table := [][]string{{"QUEUE", "RATE", "WAITING", "RUNNING", "SCHEDULED", "DEAD", "WORKERS", "OLDEST", "DRAIN", "LIMITED BY"}}
	for _, q := range list.Queues {
		s := q.Stats
		table = append(table, []string{
			q.Name, q.Rate.String(), humanize.Comma(s.Waiting), humanize.Comma(s.Running), humanize.Comma(s.Scheduled),
			humanize.Comma(s.Dead), strconv.Itoa(s.Workers), span(s.OldestSeconds), span(s.DrainSeconds), queueLimit(q),
		})
	}
	return screen.Table(std.Out, table)
}

func queueLimit(q spec.Queue) string {
	if q.Paused {
		return string(spec.ByPause)
	}
	return limit(q.Stats.LimitedBy, q.Stats.ResumesAt)
}

func (c *queuesCommand) showOne(ctx context.Context, out io.Writer) error {
	client, err := c.connect(c.Queue)
	if err != nil {
		return err
	}
	var view struct {
		spec.Queue
		Keys spec.Keys `json:"keys"`
	}
	if view.Queue, err = remote.Call[spec.Queue](ctx, client, onQueue(http.MethodGet, c.Queue)); err != nil {
		return err
	}
	if c.Keys != 0 {
		request := onQueue(http.MethodGet, c.Queue, "keys")
		request.Query.Set("limit", strconv.Itoa(c.Keys))
		if view.Keys, err = remote.Call[spec.Keys](ctx, client, request); err != nil {
			return err
		}
	}
	if c.JSON {
		return screen.JSON(out, view)
	}
	return cmp.Or(
		screen.Table(out, describeQueue(view.Queue)),
		screen.Table(out, append([][]string{{}}, settingRows(view.Settings)...)),
		screen.Table(out, keyRows("BUSIEST KEYS", view.Keys.Busiest)),
		screen.Table(out, keyRows("HELD KEYS", view.Keys.Held)),
	)
}

func describeQueue(q spec.Queue) [][]string {
	s := q.Stats
	inForce := "unlimited"
	if s.RateInForce != nil {
		inForce = strconv.FormatFloat(*s.RateInForce, 'g', 7, 64) + "/s"
	}
	return [][]string{
		{"Queue", q.Name},
		{"Limited by", queueLimit(q)},
		{"Rate in force", inForce},
		{"Depth", fmt.Sprintf("%s of %s (%s waiting, %s running, %s scheduled)", humanize.Comma(s.Depth),
			humanize.Comma(q.Capacity), humanize.Comma(s.Waiting), humanize.Comma(s.Running), humanize.Comma(s.Scheduled))},
		{"Bytes", fmt.Sprintf("%s of %s", spec.Size(s.Bytes), q.MaxBytes)},
		{"Oldest", span(s.OldestSeconds)},
		{"Drains in", span(s.DrainSeconds)},
		{"Dead", humanize.Comma(s.Dead)},
		{"Workers", strconv.Itoa(s.Workers)},
		{"Keeper", s.Keeper},
		{"Last error", cmp.Or(s.LastError, nothing)},
	}
}

func keyRows(title string, keys []spec.Key) [][]string {
	if len(keys) == 0 {
		return nil
	}
	table := [][]string{{}, {title, "DEPTH", "WAITING", "RUNNING", "LIMITED BY"}}
	for _, k := range keys {
		if k.Paused {
			k.LimitedBy, k.ResumesAt = spec.ByKeyPause, nil
		}
		table = append(table, []string{
			k.Key, humanize.Comma(k.Depth), humanize.Comma(k.Waiting), humanize.Comma(k.Running), limit(k.LimitedBy, k.ResumesAt),
		})
	}
	return table
}

// settingRows lists settings under the names that `weir set` takes.
func settingRows[S spec.Settings | spec.Budget](settings S) [][]string {
	data, _ := json.Marshal(settings) // they have just been read from JSON
	table := flatten("", data)
	slices.SortFunc(table, slices.Compare)
	return append([][]string{{"SETTING", "VALUE"}}, table...)
}

func flatten(path string, value json.RawMessage) (table [][]string) {
	var members map[string]json.RawMessage
	if json.Unmarshal(value, &members) != nil || path != "" && len(members) == 0 {
		text := string(value)
		_ = json.Unmarshal(value, &text) // only a string loses its quotes
		return [][]string{{path, text}}
	}
	if path != "" {
		path += "."
	}
	for name, member := range members {
		table = append(table, flatten(path+name, member)...)
	}
	return table
}
