package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/shaper"
)

// Limits on settings.
const (
	MaxConcurrency = 100_000
	// MaxListed bounds quotas, door limits and the limits of a cluster-wide limiter.
	MaxListed    = 16
	MaxOverrides = 1000
	// MaxSettingsSize, in bytes of JSON, keeps a definition within one message of the log.
	MaxSettingsSize = 128 << 10
	maxCount        = 1_000_000_000
	maxTime         = Duration(jobs.MaxDelay)
)

// ValidateName checks the name of a queue, budget, group or limiter; what says which.
func ValidateName(what, name string) error {
	valid := len(name) >= 1 && len(name) <= 64
	for i := 0; valid && i < len(name); i++ {
		c := name[i]
		valid = 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_'
	}
	if !valid {
		return Errorf(Invalid, "%s name %.70q is not valid: use 1 to 64 letters, digits, - and _", what, name)
	}
	return nil
}

// Validate returns the first problem with s, as a [*FieldError].
func (s Settings) Validate() error {
	if s.Rate.IsZero() {
		return problem("rate", "is required: write a rate such as 100/s, or unlimited")
	}
	s = s.WithDefaults()
	return cmp.Or(
		Budget{Rate: s.Rate, Burst: s.Burst, Quotas: s.Quotas, Concurrency: s.Concurrency, PerKey: s.PerKey}.Validate(),
		between("tolerance", s.Tolerance, Duration(time.Millisecond), Duration(10*time.Second)),
		between("capacity", s.Capacity, 1, maxCount),
		between("max_bytes", s.MaxBytes, 1, 1<<50),
		between("lease", s.Lease, Duration(100*time.Millisecond), Duration(24*time.Hour)),
		between("retry.attempts", s.Retry.Attempts, 1, maxCount),
		between("retry.max_backoff", s.Retry.MaxBackoff, Duration(time.Millisecond), maxTime),
		between("retry.backoff", s.Retry.Backoff, Duration(time.Millisecond), s.Retry.MaxBackoff),
		between("retry.throttled_for", s.Retry.ThrottledFor, Duration(time.Millisecond), maxTime),
		between("retry.max_hold", s.Retry.MaxHold, Duration(time.Millisecond), maxTime),
		between("dead.max", *s.Dead.Max, 0, maxCount),
		between("ramp_up", s.RampUp, 0, Duration(24*time.Hour)),
		optionalName("budget", "budget", s.Budget),
		optionalName("feeds", "queue", s.Feeds),
		optionalName("group", "group", s.Group),
		s.validateEasing(),
		each("admit", s.Admit, Admit.validate),
	)
}

func (s Settings) validateEasing() error {
	const needsRate = "needs a rate to climb to: set rate to something other than unlimited"
	switch {
	case s.RampUp > 0 && s.Rate.IsUnlimited():
		return problem("ramp_up", needsRate)
	case s.Adaptive == nil:
		return nil
	case s.Rate.IsUnlimited():
		return problem("adaptive", needsRate)
	}
	// A min_rate above rate is no error: an operator must be able to lower rate alone.
	return optionalRate("adaptive.min_rate", s.Adaptive.MinRate)
}

// Validate returns the first problem with b, as a [*FieldError].
func (b Budget) Validate() error {
	return cmp.Or(
		KeyLimits{Rate: b.Rate, Burst: b.Burst, Concurrency: b.Concurrency}.validate(),
		each("quotas", b.Quotas, validateQuota),
		within(b.PerKey.validate(), "per_key"),
		optionalName("group", "group", b.Group),
	)
}

func validateQuota(quota shaper.Rate) error {
	if quota.IsUnlimited() {
		return errors.New("a quota cannot be unlimited: remove it")
	}
	return shaper.Spec{Algorithm: shaper.SlidingWindow, Rate: quota}.Validate()
}

func (p *PerKey) validate() error {
	if p == nil {
		return nil
	}
	if len(p.Overrides) > MaxOverrides {
		return problem("overrides", "has %d keys: use at most %d", len(p.Overrides), MaxOverrides)
	}
	for _, key := range slices.Sorted(maps.Keys(p.Overrides)) {
		if err := cmp.Or(jobs.ValidateKey(key), p.Overrides[key].validate(), p.For(key).validatePace()); err != nil {
			return within(err, "overrides", key)
		}
	}
	return p.KeyLimits.validate()
}

func (l KeyLimits) validate() error {
	return cmp.Or(
		optionalRate("rate", l.Rate),
		between("burst", cmp.Or(l.Burst, 1), 1, maxCount),
		between("concurrency", cmp.Or(l.Concurrency, 1), 1, MaxConcurrency),
		between("capacity", cmp.Or(l.Capacity, 1), 1, maxCount),
		l.validatePace(),
	)
}

// validatePace checks the rate and the burst together.
func (l KeyLimits) validatePace() error {
	if l.Rate.IsZero() || l.Rate.IsUnlimited() {
		return nil
	}
	return shaper.Spec{Algorithm: shaper.Pace, Rate: l.Rate, Burst: l.Burst}.Validate()
}

func (a Admit) validate() error {
	switch {
	case a.Per != "" && a.Per != "queue" && a.Per != "key":
		return problem("per", "%.40q is unknown: use queue or key", a.Per)
	case a.Algorithm == shaper.Pace:
		return problem("algorithm", "pace is not a door limit: use leaky_bucket for an even pace")
	case a.Algorithm == shaper.Sample && a.Percent == nil:
		return problem("percent", "is required: write a number from 0 to 100")
	}
	return a.Spec().Validate()
}

// ValidateLimiter checks the name and the limits of a cluster-wide limiter.
func ValidateLimiter(name string, limits []shaper.Spec) error {
	if len(limits) == 0 {
		return errors.New("a limiter needs at least one limit")
	}
	return cmp.Or(ValidateName("limiter", name), each("limits", limits, func(s shaper.Spec) error {
		if s.Algorithm == shaper.Concurrency {
			return errors.New("a cluster-wide limiter cannot count calls in flight: use a queue's concurrency, or a local limiter")
		}
		return s.Validate()
	}))
}

func between[T cmp.Ordered](path string, value, least, most T) error {
	if value < least || value > most {
		return problem(path, "%v is out of range: use %v to %v", value, least, most)
	}
	return nil
}

func optionalRate(path string, rate shaper.Rate) error {
	if rate.IsZero() {
		return nil
	}
	if err := rate.Validate(); err != nil {
		return problem(path, "%v", err)
	}
	return nil
}

func optionalName(path, what, name string) error {
	if name == "" {
		return nil
	}
	return within(ValidateName(what, name), path)
}

func each[T any](path string, list []T, validate func(T) error) error {
	if len(list) > MaxListed {
		return within(fmt.Errorf("has %d entries: use at most %d", len(list), MaxListed), path)
	}
	for i, item := range list {
		if err := validate(item); err != nil {
			return within(err, path, strconv.Itoa(i))
		}
	}
	return nil
}
