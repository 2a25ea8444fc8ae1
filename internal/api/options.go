package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/internal/api/jobtext"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/spec"
)

// submission is what the headers of a submit say.
type submission struct {
	jobs.Request
	wait time.Duration
	// jobHeader names one of the headers given that describe a single job.
	jobHeader string
}

// read makes one pass over the headers, which also finds misspelt ones.
func (sub *submission) read(header http.Header) error {
	for name, values := range header {
		var err error
		switch {
		case name == "Content-Type":
			sub.ContentType = values[0]
		case name == "Traceparent" || name == "Tracestate" || strings.HasPrefix(name, "Ce-"):
			sub.Headers = append(sub.Headers, jobs.Header{Name: strings.ToLower(name), Value: strings.Join(values, ",")})
		case name == "Idempotency-Key" || strings.HasPrefix(name, "Weir-"):
			err = sub.readOption(name, values)
		}
		if err != nil {
			return spec.Errorf(spec.Invalid, "header %.60s: %v", name, err)
		}
	}
	slices.SortFunc(sub.Headers, func(a, b jobs.Header) int { return cmp.Compare(a.Name, b.Name) })
	return nil
}

func (sub *submission) readOption(name string, values []string) (err error) {
	if len(values) > 1 {
		return fmt.Errorf("given %d times: give it once", len(values))
	}
	text := values[0]
	switch name {
	case "Weir-Job-Id", "Weir-Queue", "Weir-Attempt":
		return nil // A worker sends these when its target is another queue.
	case "Weir-Wait":
		if err = (*spec.Duration)(&sub.wait).UnmarshalText([]byte(text)); err != nil {
			return err
		}
		return checkWait(sub.wait)
	case "Idempotency-Key":
		if text, err = unquote(text); err == nil {
			err = jobtext.SetIdempotencyKey(&sub.Request, text)
		}
	case "Weir-Key":
		sub.Key = text
	case "Weir-Delay":
		err = jobtext.SetDelay(&sub.Request, text)
	case "Weir-Ttl":
		err = jobtext.SetTTL(&sub.Request, text)
	case "Weir-Priority":
		err = sub.Priority.UnmarshalText([]byte(text))
	case "Weir-Cost":
		err = jobtext.SetCost(&sub.Request, text)
	default:
		err = errors.New("unknown; the headers are Weir-Key, Weir-Delay, Weir-TTL, Weir-Priority, Weir-Cost and Weir-Wait")
	}
	sub.jobHeader = name
	return err
}

// unquote undoes the quoting of an RFC 8941 string, and leaves other text alone.
func unquote(text string) (string, error) {
	if !strings.HasPrefix(text, `"`) {
		return text, nil
	}
	plain, err := strconv.Unquote(text)
	if err != nil {
		return "", errors.New(`the quotes do not pair up: write "key" or key`)
	}
	return plain, nil
}

func checkWait(wait time.Duration) error {
	if wait < 0 || wait > body.MaxWait {
		return fmt.Errorf("%s is out of range: wait at most %s, then call again", spec.Duration(wait), spec.Duration(body.MaxWait))
	}
	return nil
}
