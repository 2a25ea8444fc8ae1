package jobs

import (
	"errors"
	"fmt"
	"time"
)

// What a handler's error can mean, beyond a plain failure. Match them with [errors.Is].
var (
	// ErrPermanent means that the job itself is wrong. It is dead at once.
	ErrPermanent = errors.New("permanent failure")
	// ErrThrottled means that the receiver asked for a pause. The fleet holds,
	// and the job uses no attempt.
	ErrThrottled = errors.New("throttled")
	// ErrUnreachable is a failure that says nothing about the job. Ten in a
	// row, over two jobs or more, are an outage: the fleet holds and probes.
	ErrUnreachable = errors.New("receiver unreachable")
)

// Error is a handler's error together with what the queue should do about it.
type Error struct {
	// Kind is ErrPermanent, ErrThrottled, ErrUnreachable, or nil for a plain failure.
	Kind error
	// RetryAfter, if positive, replaces the backoff.
	RetryAfter time.Duration
	Cause      error
}

func (e *Error) Error() string {
	switch {
	case e.Cause != nil:
		return e.Cause.Error()
	case e.Kind != nil:
		return e.Kind.Error()
	default:
		return "failed"
	}
}

// Is reports whether target is e's Kind.
func (e *Error) Is(target error) bool { return target == e.Kind }

func (e *Error) Unwrap() error { return e.Cause }

// Permanent marks cause as the job's own fault, so that it is not retried.
func Permanent(cause error) error { return &Error{Kind: ErrPermanent, Cause: cause} }

// Throttled holds the fleet for retryAfter, or for a growing backoff if that is zero.
func Throttled(retryAfter time.Duration, cause error) error {
	return &Error{Kind: ErrThrottled, RetryAfter: retryAfter, Cause: cause}
}

// Unreachable marks cause as a sign that the receiver is down.
func Unreachable(cause error) error { return &Error{Kind: ErrUnreachable, Cause: cause} }

// RetryAfter fails this job alone, and sets the time until its next attempt.
func RetryAfter(delay time.Duration, cause error) error {
	return &Error{RetryAfter: delay, Cause: cause}
}

// Scope is what a throttling reply or an outage holds. The zero value means
// [ScopeKey] for a queue with per-key limits, and [ScopeQueue] otherwise.
type Scope string

// The scopes of a hold.
const (
	ScopeKey    Scope = "key"
	ScopeQueue  Scope = "queue"
	ScopeBudget Scope = "budget"
)

// Validate reports whether s is a known scope or empty.
func (s Scope) Validate() error {
	switch s {
	case "", ScopeKey, ScopeQueue, ScopeBudget:
		return nil
	}
	return fmt.Errorf("hold %.40q is unknown: use key, queue or budget", string(s))
}
