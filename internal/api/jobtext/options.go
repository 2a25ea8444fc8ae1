// Package jobtext reads a job's options from text: the same in a header, a batch
// line or a flag. It refuses a value that a [jobs.Request] would take to mean "not set".
package jobtext

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/spec"
)

// SetIdempotencyKey refuses an empty key.
func SetIdempotencyKey(r *jobs.Request, text string) error {
	if text == "" {
		return errors.New("empty, which would not make a retry safe: give a key, or leave it out")
	}
	r.IdempotencyKey = text
	return nil
}

// SetDelay takes a duration or an RFC 3339 time.
func SetDelay(r *jobs.Request, text string) (err error) {
	if strings.Contains(text, ":") {
		r.At, err = time.Parse(time.RFC3339, strings.ToUpper(text))
	} else {
		err = (*spec.Duration)(&r.Delay).UnmarshalText([]byte(text))
	}
	if err != nil {
		return fmt.Errorf("%.40q is neither a duration nor a time: write 90s, or an RFC 3339 time with its zone such as 2030-01-31T09:00:00Z", text)
	}
	return nil
}

// SetTTL takes a duration above zero.
func SetTTL(r *jobs.Request, text string) (err error) {
	if err = (*spec.Duration)(&r.TTL).UnmarshalText([]byte(text)); err == nil && r.TTL == 0 {
		return errors.New("must be above zero; leave it out for a job that never expires")
	}
	return err
}

// SetCost takes a whole number above zero.
func SetCost(r *jobs.Request, text string) (err error) {
	if r.Cost, err = strconv.ParseInt(text, 10, 64); err != nil || r.Cost < 1 {
		return fmt.Errorf("%.40q is not a cost: use a whole number from 1 to %d", text, jobs.MaxCost)
	}
	return nil
}
