package jobs

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
)

// Limits on one job.
const (
	MaxPayload     = 512 << 10
	MaxKey         = 256 // bytes, of a key, an idempotency key or a content type
	MaxHeaderBytes = 8 << 10
	MaxCost        = 1_000_000_000
	MaxDelay       = 10 * 365 * 24 * time.Hour // also the longest TTL
)

var (
	// ErrInvalid matches a request that can never be accepted as it is.
	ErrInvalid = errors.New("invalid job")
	// ErrTooLarge matches a payload over [MaxPayload] or over the queue's max_bytes.
	ErrTooLarge = errors.New("job too large")
)

// Request is a job to submit. Every field is optional.
type Request struct {
	Payload     []byte
	ContentType string
	Headers     []Header
	// Key names the tenant, for per-key limits and fair turns.
	Key string
	// IdempotencyKey makes a repeat return the first job's id.
	IdempotencyKey string
	// Delay and At put off the first start. If both are set, the later one holds.
	Delay time.Duration
	At    time.Time
	// TTL counts from acceptance. A job that is not running by then expires.
	TTL      time.Duration
	Priority Priority
	// Cost is what the job counts for in rates and quotas. Zero means 1.
	Cost int64
}

// Validate reports the first reason why no queue could accept r.
func (r *Request) Validate() error {
	if len(r.Payload) > MaxPayload {
		return fmt.Errorf("%w: the payload is %d bytes and the limit is 512 KiB; store it elsewhere and submit a reference", ErrTooLarge, len(r.Payload))
	}
	if err := r.validateFields(); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return nil
}

func (r *Request) validateFields() error {
	switch {
	case r.Delay < 0 || r.Delay > MaxDelay:
		return fmt.Errorf("delay %s is out of range: use 0 to 10 years", r.Delay)
	case !r.At.IsZero() && time.Until(r.At) > MaxDelay:
		return errors.New("the start time is more than 10 years away")
	case r.TTL < 0 || r.TTL > MaxDelay:
		return fmt.Errorf("ttl %s is out of range: use a positive duration up to 10 years", r.TTL)
	case r.Cost < 0 || r.Cost > MaxCost:
		return fmt.Errorf("cost %d is out of range: use a whole number from 1 to %d", r.Cost, MaxCost)
	case r.Priority < High || r.Priority > Low:
		return fmt.Errorf("priority %d is unknown: use high, normal or low", r.Priority)
	case len(r.IdempotencyKey) > MaxKey:
		return fmt.Errorf("the idempotency key is %d bytes: use at most %d", len(r.IdempotencyKey), MaxKey)
	case len(r.ContentType) > MaxKey || !httpguts.ValidHeaderFieldValue(r.ContentType):
		return fmt.Errorf("the content type must be at most %d bytes, with no control characters", MaxKey)
	case r.HeaderBytes() > MaxHeaderBytes:
		return fmt.Errorf("the job's headers are %d bytes: use at most %d", r.HeaderBytes(), MaxHeaderBytes)
	}
	for _, h := range r.Headers {
		if !httpguts.ValidHeaderFieldName(h.Name) || !httpguts.ValidHeaderFieldValue(h.Value) {
			return fmt.Errorf("header %.40q is not a valid HTTP header", h.Name)
		}
	}
	return ValidateKey(r.Key)
}

// HeaderBytes is the size of the names and values in r.Headers.
func (r *Request) HeaderBytes() int {
	n := 0
	for _, h := range r.Headers {
		n += len(h.Name) + len(h.Value)
	}
	return n
}

// ValidateKey reports why key could not travel unchanged in a Weir-Key header.
func ValidateKey(key string) error {
	switch {
	case len(key) > MaxKey:
		return fmt.Errorf("the key is %d bytes: use at most %d", len(key), MaxKey)
	case !utf8.ValidString(key):
		return errors.New("the key is not UTF-8")
	case strings.ContainsFunc(key, unicode.IsControl):
		return errors.New("the key holds a control character: remove it")
	case strings.TrimSpace(key) != key:
		return errors.New("the key starts or ends with a space: trim it")
	}
	return nil
}
