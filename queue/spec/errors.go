package spec

import (
	"errors"
	"fmt"
	"time"

	"github.com/weirq/weir/jobs"
)

// Classes of error, for [errors.Is].
var (
	// ErrFull matches a queue or key with no room.
	ErrFull = errors.New("queue full")
	// ErrLimited matches a refusal by a limit at the door.
	ErrLimited = errors.New("over a door limit")
	// ErrNotFound matches an unknown queue, budget or job.
	ErrNotFound = errors.New("not found")
	// ErrConflict matches a call that came too late, or that would destroy jobs.
	ErrConflict = errors.New("conflict")
	// ErrUnavailable matches a broker or keeper that is away. A submit may still have been stored.
	ErrUnavailable = errors.New("unavailable")
)

// Reason is a short, fixed name for why a call was refused. It is safe as a metric label.
type Reason string

// Every reason. A door limit's reason is the name of its algorithm.
const (
	Capacity      Reason = "capacity"
	MaxBytes      Reason = "max_bytes"
	KeyCapacity   Reason = "key_capacity"
	TokenBucket   Reason = "token_bucket"
	LeakyBucket   Reason = "leaky_bucket"
	FixedWindow   Reason = "fixed_window"
	SlidingWindow Reason = "sliding_window"
	InFlight      Reason = "concurrency"
	Sample        Reason = "sample"
	TooLarge      Reason = "too_large"
	Invalid       Reason = "invalid"
	KeyReused     Reason = "idempotency_mismatch"
	NoQueue       Reason = "unknown_queue"
	NoBudget      Reason = "unknown_budget"
	NoJob         Reason = "unknown_job"
	TooLate       Reason = "too_late"
	LeaseLapsed   Reason = "lease_lapsed"
	NotEmpty      Reason = "not_empty"
	StorageFull   Reason = "storage_full"
	Unavailable   Reason = "unavailable"
)

// Error is a refused call. Its message names the cause and the cure.
type Error struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	// RetryAfter is when the same call could succeed, or zero if waiting does not help.
	RetryAfter time.Duration `json:"retry_after,omitzero"`
}

// Errorf returns an [Error] with a formatted message.
func Errorf(reason Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// After sets e.RetryAfter and returns e.
func (e *Error) After(wait time.Duration) *Error {
	e.RetryAfter = wait
	return e
}

// CuredByWaiting reports whether the refusal is for lack of room, or by a door
// limit that time refills. Waiting out a sample would defeat it.
func (e *Error) CuredByWaiting() bool {
	class := e.Unwrap()
	return (errors.Is(class, ErrFull) || errors.Is(class, ErrLimited)) && e.Reason != Sample
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the class of the error.
func (e *Error) Unwrap() error {
	switch e.Reason {
	case Capacity, MaxBytes, KeyCapacity:
		return ErrFull
	case TokenBucket, LeakyBucket, FixedWindow, SlidingWindow, InFlight, Sample:
		return ErrLimited
	case TooLarge:
		return jobs.ErrTooLarge
	case Invalid, KeyReused:
		return jobs.ErrInvalid
	case NoQueue, NoBudget, NoJob:
		return ErrNotFound
	case TooLate, LeaseLapsed, NotEmpty:
		return ErrConflict
	default:
		return ErrUnavailable
	}
}
