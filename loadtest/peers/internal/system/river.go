package system

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/weirq/weir/loadtest/peers/internal/rig"
	"github.com/weirq/weir/loadtest/peers/internal/stamp"
)

// River is River on PostgreSQL.
type River struct {
	rig    *rig.Rig
	url    string
	pool   *pgxpool.Pool
	client *river.Client[pgx.Tx]
}

type riverJob struct {
	Payload json.RawMessage `json:"p"`
}

func (riverJob) Kind() string { return "job" }

// OpenRiver starts PostgreSQL and creates River's tables.
func OpenRiver(ctx context.Context, r *rig.Rig) (*River, error) {
	url, err := startPostgres(ctx, r)
	if err != nil {
		return nil, err
	}
	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		return nil, err
	}
	r.Cleanup(pool.Close)
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	// An inserting client notifies workers at most once in its cooldown.
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{FetchCooldown: river.FetchCooldownMin})
	return &River{r, url, pool, client}, err
}

// Submit implements [Submitter].
func (r *River) Submit(ctx context.Context, payload []byte) error {
	_, err := r.client.Insert(ctx, riverJob{payload}, nil)
	return err
}

// SubmitBatch implements [Batcher].
func (r *River) SubmitBatch(ctx context.Context, payloads [][]byte) error {
	batch := make([]river.InsertManyParams, len(payloads))
	for i, payload := range payloads {
		batch[i].Args = riverJob{payload}
	}
	_, err := r.client.InsertManyFast(ctx, batch)
	return err
}

// Fill implements [Backlogged]. It leaves the query planner with fresh statistics.
func (r *River) Fill(ctx context.Context, jobs int) error {
	if _, err := Fill(ctx, r.SubmitBatch, stamp.Size, jobs); err != nil {
		return err
	}
	_, err := r.pool.Exec(ctx, "vacuum analyze river_job")
	return err
}

// Trickle implements [Queue].
func (r *River) Trickle(ctx context.Context, jobs int, meanGap time.Duration) error {
	return trickle(ctx, r, jobs, meanGap)
}

// Depth implements [Counter].
func (r *River) Depth(ctx context.Context) (depth int, err error) {
	err = r.pool.QueryRow(ctx, "select count(*) from river_job where state <> 'completed'").Scan(&depth)
	return depth, err
}

// Drained implements [Queue]. It reads one entry of River's fetch index, where a count would read the table.
func (r *River) Drained(ctx context.Context) (drained bool, err error) {
	none := func(state string) string {
		return "(select id from river_job where state = '" + state + "' and queue = 'default' order by priority, scheduled_at, id limit 1) is null"
	}
	err = r.pool.QueryRow(ctx, "select "+none("available")+" and "+none("running")).Scan(&drained)
	return drained, err
}

// Work implements [Queue].
func (r *River) Work(ctx context.Context, crew Crew) (*Workers, error) {
	return hireSelf(ctx, r.rig, crew, "river", r.url)
}

func (c *WorkCommand) workRiver(ctx context.Context, handle handler) error {
	pool, err := pgxpool.New(ctx, c.Broker)
	if err != nil {
		return err
	}
	defer pool.Close()
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[riverJob]) error {
		return handle(ctx, job.Args.Payload)
	}))
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
		Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: c.Concurrency}},
		FetchCooldown: c.Interval, FetchPollInterval: 10 * c.Interval, JobTimeout: -1,
	})
	if err != nil {
		return err
	}
	lasting := context.WithoutCancel(ctx)
	if err := client.Start(lasting); err != nil {
		return err
	}
	sayReady()
	<-ctx.Done()
	return client.Stop(lasting)
}
