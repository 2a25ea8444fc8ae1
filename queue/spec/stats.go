package spec

import (
	"time"

	"github.com/weirq/weir/jobs"
)

// Queue is a queue's settings, with defaults filled in, and its present state.
type Queue struct {
	Name string `json:"name"`
	Settings
	Paused bool  `json:"paused"`
	Stats  Stats `json:"stats"`
}

// Stats describe a queue across the whole fleet.
type Stats struct {
	// Depth counts unfinished jobs: Waiting + Running + Scheduled.
	Depth     int64 `json:"depth"`
	Waiting   int64 `json:"waiting"`
	Running   int64 `json:"running"`
	Scheduled int64 `json:"scheduled"`
	Dead      int64 `json:"dead"`
	// Bytes is what counts against max_bytes.
	Bytes   int64 `json:"bytes"`
	Workers int   `json:"workers"`
	// Keys counts the keys that have unfinished jobs, a hold or a pause.
	Keys int `json:"keys"`
	// OldestSeconds is the time since the oldest waiting job was accepted.
	OldestSeconds float64 `json:"oldest_seconds"`
	// DrainSeconds estimates the time until every waiting job has started.
	DrainSeconds float64 `json:"drain_seconds"`
	LimitedBy    Limit   `json:"limited_by"`
	// ResumesAt is when LimitedBy next lets a job start, if that is known.
	ResumesAt *time.Time `json:"resumes_at"`
	LastError string     `json:"last_error"`
	// RateInForce is the cost that may start per second, after the budget,
	// ramp_up and adaptive. It is nil if there is no such limit.
	RateInForce *float64 `json:"rate_in_force"`
	// ToleranceInForce is the tolerance plus the slowest worker's round trip.
	ToleranceInForce Duration `json:"tolerance_in_force"`
	// Keeper names the process that coordinates the queue, as kind@host:pid.
	Keeper string `json:"keeper"`
	// Totals count from the moment that process took over.
	Totals Counts `json:"totals"`
}

// Limit names what holds a queue's jobs back. It is empty when nothing does.
type Limit string

// The values of limited_by.
const (
	ByPause             Limit = "paused"
	ByNoWorkers         Limit = "no_workers"
	ByWorkerSlots       Limit = "worker_slots"
	ByRate              Limit = "rate"
	ByQuota             Limit = "quota"
	ByConcurrency       Limit = "concurrency"
	ByThrottle          Limit = "throttled"
	ByOutage            Limit = "outage"
	ByRampUp            Limit = "ramp_up"
	ByAdaptive          Limit = "adaptive"
	ByFeeds             Limit = "feeds"
	ByBudgetRate        Limit = "budget_rate"
	ByBudgetQuota       Limit = "budget_quota"
	ByBudgetConcurrency Limit = "budget_concurrency"
	ByKeyRate           Limit = "key_rate"
	ByKeyConcurrency    Limit = "key_concurrency"
	ByKeyPause          Limit = "key_paused"
	ByKeyThrottle       Limit = "key_throttled"
	ByKeyOutage         Limit = "key_outage"
	// BySchedule means that every unfinished job that is not running is delayed or in backoff.
	BySchedule Limit = "schedule"
)

// Counts are numbers of events. Offered is Accepted + Repeated + the sum of Refused.
type Counts struct {
	Offered  int64 `json:"offered"`
	Accepted int64 `json:"accepted"`
	// Repeated counts submits that an idempotency key answered.
	Repeated  int64            `json:"repeated"`
	Refused   map[Reason]int64 `json:"refused,omitempty"`
	Started   int64            `json:"started"`
	Done      int64            `json:"done"`
	Failed    int64            `json:"failed"`
	Throttled int64            `json:"throttled"`
	Lapsed    int64            `json:"lapsed"`
	Dead      int64            `json:"dead"`
	Expired   int64            `json:"expired"`
	Cancelled int64            `json:"cancelled"`
}

// HistoryLength is how far back a queue's per-second history goes.
const HistoryLength = 5 * time.Minute

// Second is one whole second of a queue's history. Seconds with no event are left out.
type Second struct {
	Unix int64 `json:"unix"`
	Counts
	Depth       int64    `json:"depth"`
	RateInForce *float64 `json:"rate_in_force"`
}

// Key describes the jobs of one key in one queue.
type Key struct {
	Key       string     `json:"key"`
	Depth     int64      `json:"depth"`
	Waiting   int64      `json:"waiting"`
	Running   int64      `json:"running"`
	Paused    bool       `json:"paused"`
	LimitedBy Limit      `json:"limited_by"`
	ResumesAt *time.Time `json:"resumes_at"`
}

// Keys lists a queue's deepest keys, and those that are paused or held, deepest first.
type Keys struct {
	Busiest []Key `json:"busiest"`
	Held    []Key `json:"held"`
}

// Status describes one job. Of a finished job only ID and State are kept.
type Status struct {
	ID       string     `json:"id"`
	State    jobs.State `json:"state"`
	Key      string     `json:"key,omitempty"`
	Priority string     `json:"priority,omitempty"`
	Cost     int64      `json:"cost,omitempty"`
	// Attempts counts the failures so far.
	Attempts   int       `json:"attempts,omitempty"`
	AcceptedAt time.Time `json:"accepted_at,omitzero"`
	DueAt      time.Time `json:"due_at,omitzero"`
	ExpiresAt  time.Time `json:"expires_at,omitzero"`
	DiedAt     time.Time `json:"died_at,omitzero"`
	LastError  string    `json:"last_error,omitempty"`
}

// DeadJob is a dead job with its payload.
type DeadJob struct {
	Status
	ContentType string `json:"content_type"`
	Payload     []byte `json:"payload_base64"`
}

// DeadPage is one page of dead jobs, in the order accepted.
type DeadPage struct {
	Jobs []DeadJob `json:"jobs"`
	// Next is the cursor of the following page, or empty on the last.
	Next  string `json:"next,omitempty"`
	Total int64  `json:"total"`
}

// Replayed is the result of replaying dead jobs.
type Replayed struct {
	Replayed int64 `json:"replayed"`
	// Remaining counts those that stay dead because the queue has no room.
	Remaining int64 `json:"remaining"`
}
