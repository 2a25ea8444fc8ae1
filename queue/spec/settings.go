// Package spec holds the vocabulary that the queue client, the keeper and the
// HTTP API share: settings, stats and errors. The JSON names are those of the
// config file and the API.
package spec

import (
	"cmp"
	"time"

	"github.com/weirq/weir/shaper"
)

// DefaultGroup is the group of a queue that names none.
const DefaultGroup = "default"

// Settings describe one queue. Rate is required; any other zero field takes its default.
type Settings struct {
	Rate        shaper.Rate   `json:"rate,omitzero"`
	Burst       int64         `json:"burst,omitzero" weir:"positive"`
	Tolerance   Duration      `json:"tolerance,omitzero" weir:"positive"`
	Capacity    int64         `json:"capacity,omitzero" weir:"positive"`
	MaxBytes    Size          `json:"max_bytes,omitzero" weir:"positive"`
	Concurrency int64         `json:"concurrency,omitzero" weir:"positive"`
	Quotas      []shaper.Rate `json:"quotas,omitempty"`
	Lease       Duration      `json:"lease,omitzero" weir:"positive"`
	Retry       Retry         `json:"retry,omitzero"`
	Dead        Dead          `json:"dead,omitzero"`
	PerKey      *PerKey       `json:"per_key,omitempty"`
	Budget      string        `json:"budget,omitempty"`
	Feeds       string        `json:"feeds,omitempty"`
	RampUp      Duration      `json:"ramp_up,omitzero"`
	Adaptive    *Adaptive     `json:"adaptive,omitempty"`
	Admit       []Admit       `json:"admit,omitempty"`
	Group       string        `json:"group,omitempty"`
}

// Retry says how often, and how soon, a job runs again.
type Retry struct {
	Attempts   int      `json:"attempts,omitzero" weir:"positive"`
	Backoff    Duration `json:"backoff,omitzero" weir:"positive"`
	MaxBackoff Duration `json:"max_backoff,omitzero" weir:"positive"`
	// ThrottledFor is how long a job may go on being throttled before it is dead.
	ThrottledFor Duration `json:"throttled_for,omitzero" weir:"positive"`
	// MaxHold caps the hold that one throttling reply can ask for.
	MaxHold Duration `json:"max_hold,omitzero" weir:"positive"`
}

// Dead bounds the dead jobs that a queue keeps free of charge.
type Dead struct {
	// Max is how many do not count against capacity. Nil means the capacity.
	Max *int64 `json:"max,omitempty"`
}

// KeyLimits apply to the jobs of one key. A zero field is unlimited.
type KeyLimits struct {
	Rate        shaper.Rate `json:"rate,omitzero"`
	Burst       int64       `json:"burst,omitzero" weir:"positive"`
	Concurrency int64       `json:"concurrency,omitzero" weir:"positive"`
	Capacity    int64       `json:"capacity,omitzero" weir:"positive"`
}

// PerKey gives every key its own limits. Jobs with no key are not subject to them.
type PerKey struct {
	KeyLimits
	// Overrides replace, for the named keys, the fields that they set.
	Overrides map[string]KeyLimits `json:"overrides,omitempty"`
}

// For returns the limits of one key. A nil PerKey has none.
func (p *PerKey) For(key string) KeyLimits {
	if p == nil || key == "" {
		return KeyLimits{}
	}
	own := p.Overrides[key]
	return KeyLimits{
		Rate:        cmp.Or(own.Rate, p.Rate),
		Burst:       cmp.Or(own.Burst, p.Burst, 1),
		Concurrency: cmp.Or(own.Concurrency, p.Concurrency),
		Capacity:    cmp.Or(own.Capacity, p.Capacity),
	}
}

// Adaptive lets a queue slow down, as far as MinRate, while its receiver struggles.
type Adaptive struct {
	// MinRate defaults to a hundredth of the queue's rate.
	MinRate shaper.Rate `json:"min_rate,omitzero"`
}

// Admit is one limit at the door.
type Admit struct {
	Algorithm shaper.Algorithm `json:"algorithm"`
	// Per is "queue" (the default) or "key".
	Per     string      `json:"per,omitempty"`
	Rate    shaper.Rate `json:"rate,omitzero"`
	Burst   int64       `json:"burst,omitzero" weir:"positive"`
	MaxWait Duration    `json:"max_wait,omitzero"`
	Limit   int64       `json:"limit,omitzero" weir:"positive"`
	Percent *float64    `json:"percent,omitempty"`
}

// Spec returns the limit as the shaper package describes it.
func (a Admit) Spec() shaper.Spec {
	s := shaper.Spec{Algorithm: a.Algorithm, Rate: a.Rate, Burst: a.Burst, MaxWait: time.Duration(a.MaxWait), Limit: a.Limit}
	if a.Percent != nil {
		s.Percent = *a.Percent
	}
	return s
}

// Budget is a set of limits that several queues of one group share. A zero field is unlimited.
type Budget struct {
	Rate        shaper.Rate   `json:"rate,omitzero"`
	Burst       int64         `json:"burst,omitzero" weir:"positive"`
	Quotas      []shaper.Rate `json:"quotas,omitempty"`
	Concurrency int64         `json:"concurrency,omitzero" weir:"positive"`
	PerKey      *PerKey       `json:"per_key,omitempty"`
	// Group is the group of the queues that share the budget.
	Group string `json:"group,omitempty"`
}

// WithDefaults returns s with every unset field filled in.
func (s Settings) WithDefaults() Settings {
	s.Burst = cmp.Or(s.Burst, 1)
	s.Tolerance = cmp.Or(s.Tolerance, Duration(5*time.Millisecond))
	s.Capacity = cmp.Or(s.Capacity, 100_000)
	s.MaxBytes = cmp.Or(s.MaxBytes, 1<<30)
	s.Concurrency = cmp.Or(s.Concurrency, 256)
	s.Lease = cmp.Or(s.Lease, Duration(15*time.Second))
	s.Retry.Attempts = cmp.Or(s.Retry.Attempts, 25)
	s.Retry.MaxBackoff = cmp.Or(s.Retry.MaxBackoff, max(Duration(time.Hour), s.Retry.Backoff))
	s.Retry.Backoff = cmp.Or(s.Retry.Backoff, min(Duration(time.Second), s.Retry.MaxBackoff))
	s.Retry.ThrottledFor = cmp.Or(s.Retry.ThrottledFor, Duration(24*time.Hour))
	s.Retry.MaxHold = cmp.Or(s.Retry.MaxHold, Duration(time.Hour))
	s.Dead.Max = cmp.Or(s.Dead.Max, new(s.Capacity))
	s.Group = cmp.Or(s.Group, DefaultGroup)
	return s
}
