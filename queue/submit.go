package queue

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/internal/fleet"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// Submit stores a job, and returns its id once it is on disk. A queue with no
// room refuses with [ErrFull]. After [ErrUnavailable], or if ctx ends first, the
// job may have been stored: an idempotency key makes the retry safe.
func (c *Client) Submit(ctx context.Context, queue string, r jobs.Request) (id string, err error) {
	if err := validate(&r); err != nil {
		return "", err
	}
	offer := offerOf(queue, &r, new(wire.Coder))
	a, err := route(ctx, c, queueEntry(queue), func(g *group) (wire.Answer, error) {
		answers, err := g.submits.do(ctx, sizeOf(&offer), offer)
		if err != nil {
			return wire.Answer{}, err
		}
		return answers[0].result()
	})
	if err != nil {
		return "", err
	}
	// A limit at the door slows its caller down. The job is stored whether or not that is sat out.
	fleet.Sleep(ctx, a.Wait)
	return a.Job.String(), nil
}

// SubmitWait is [Client.Submit], but waits for room until ctx ends, and then returns the last refusal.
func (c *Client) SubmitWait(ctx context.Context, queue string, r jobs.Request) (id string, err error) {
	result := c.SubmitBatchWait(ctx, queue, []jobs.Request{r})[0]
	return result.ID, result.Err
}

// Result is what became of one job of a batch.
type Result struct {
	ID string
	// Repeated means that the job's idempotency key had been used, and ID is the first job's.
	Repeated bool
	Err      error
}

// SubmitBatch submits the jobs in order, and returns a result for each.
func (c *Client) SubmitBatch(ctx context.Context, queue string, requests []jobs.Request) []Result {
	s := c.newSubmission(queue, requests)
	for len(s.left) > 0 {
		s.offerNext(ctx, len(s.left), false)
	}
	fleet.Sleep(ctx, time.Until(s.delayedUntil))
	return s.results
}

// SubmitBatchWait is [Client.SubmitBatch], but waits for room until ctx ends.
// Each key's jobs go in in order: once one is refused for lack of room, so are the rest.
func (c *Client) SubmitBatchWait(ctx context.Context, queue string, requests []jobs.Request) []Result {
	const (
		shortestPause, longestPause = 5 * time.Millisecond, 250 * time.Millisecond
		fewestOffers                = 16
		// lastTry is how long an offer that is under way when ctx ends has for its answer.
		lastTry = time.Second
	)
	trying, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	if errors.Is(ctx.Err(), context.Canceled) {
		cancel()
	}
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastTry, cancel) })()

	s := c.newSubmission(queue, requests)
	s.inOrder = true
	for most, pause := len(s.left), time.Duration(0); len(s.left) > 0; {
		before, waiting := len(s.left), ctx.Err() == nil
		retryAfter := s.offerNext(trying, most, waiting)
		taken := before - len(s.left)
		// Offering little more than went in last time keeps a long batch from being sent over and over.
		if most = max(2*taken, fewestOffers); !waiting {
			most = len(s.left)
		}
		if retryAfter > 0 {
			if taken > 0 {
				pause = 0
			}
			// Backing off keeps a crowd of waiting callers from flooding the keeper.
			pause = min(max(retryAfter, shortestPause, pause*3/2), longestPause)
			fleet.Sleep(ctx, pause+rand.N(pause/4))
		}
	}
	for i := range s.results {
		if errors.Is(s.results[i].Err, context.Canceled) {
			// A deadline that cut off the last try must not read as a cancellation.
			s.results[i].Err = ctx.Err()
		}
	}
	fleet.Sleep(ctx, time.Until(s.delayedUntil))
	return s.results
}

// submission is a batch on its way to the keeper, a message at a time.
type submission struct {
	client   *Client
	queue    string
	requests []jobs.Request
	results  []Result
	// left are the positions of the jobs that have no final result yet.
	left         []int
	delayedUntil time.Time
	// inOrder lets no job overtake one for which the queue had no room.
	inOrder bool
}

func (c *Client) newSubmission(queue string, requests []jobs.Request) *submission {
	s := &submission{client: c, queue: queue, requests: requests, results: make([]Result, len(requests)), left: make([]int, 0, len(requests))}
	for i := range requests {
		if s.results[i].Err = validate(&requests[i]); s.results[i].Err == nil {
			s.left = append(s.left, i)
		}
	}
	return s
}

// offerNext sends up to most jobs. If the caller will wait, those that waiting
// helps stay in left, and it returns when to offer them again.
func (s *submission) offerNext(ctx context.Context, most int, willWait bool) (retryAfter time.Duration) {
	offers, size := s.nextOffers(most, willWait)
	answers, err := route(ctx, s.client, queueEntry(s.queue), func(g *group) ([]answer, error) {
		answers, err := g.submits.do(ctx, size, offers...)
		if err == nil && answers[0].err != nil && answers[0].err.Reason == spec.NoQueue {
			return nil, answers[0].err
		}
		return answers, err
	})
	if err != nil {
		for _, i := range s.left {
			s.results[i].Err = err
		}
		s.left = nil
		return 0
	}
	var again []int
	var blockage wire.Blockage
	for n, a := range answers {
		switch i := s.left[n]; {
		case a.err == nil:
			s.results[i] = Result{ID: a.Job.String(), Repeated: a.Repeated}
			if a.Wait > 0 {
				s.delayedUntil = time.Now().Add(max(a.Wait, time.Until(s.delayedUntil)))
			}
		case willWait && a.err.CuredByWaiting():
			if again = append(again, i); retryAfter == 0 || a.err.RetryAfter < retryAfter {
				retryAfter = max(a.err.RetryAfter, 1)
			}
		default:
			s.results[i].Err = a.err
			blockage.Note(s.requests[i].Key, a.err)
		}
	}
	s.left = s.left[len(answers)-len(again):]
	copy(s.left, again)
	if s.inOrder && !willWait {
		s.left = slices.DeleteFunc(s.left, func(i int) bool {
			err := blockage.Of(s.requests[i].Key)
			if err != nil {
				s.results[i].Err = err
			}
			return err != nil
		})
	}
	return retryAfter
}

func (s *submission) nextOffers(most int, willWait bool) (offers []wire.Offer, size int) {
	count, bodySize := 0, 0
	for ; count < min(most, len(s.left)) && size < batchSize; count++ {
		r := &s.requests[s.left[count]]
		bodySize += bodySizeOf(r)
		size += bodySizeOf(r) + len(r.Key) + len(s.queue) + offerOverhead
	}
	offers, bodies := make([]wire.Offer, count), wire.Coder{Buf: make([]byte, 0, bodySize)}
	for n := range offers {
		offers[n] = offerOf(s.queue, &s.requests[s.left[n]], &bodies)
		offers[n].SameCall, offers[n].WillWait, offers[n].InOrder = n > 0, willWait, s.inOrder
	}
	return offers, size
}

func validate(r *jobs.Request) error {
	switch err := r.Validate(); {
	case err == nil:
		return nil
	case errors.Is(err, jobs.ErrTooLarge):
		return spec.Errorf(spec.TooLarge, "%v", err)
	default:
		return spec.Errorf(spec.Invalid, "%v", err)
	}
}

// offerOverhead is more than the fixed fields of an offer can take.
const offerOverhead = 72

func sizeOf(o *wire.Offer) int { return len(o.Body) + len(o.Key) + len(o.Queue) + offerOverhead }

// bodySizeOf is at least the size of the encoded body.
func bodySizeOf(r *jobs.Request) int {
	return len(r.Payload) + len(r.ContentType) + r.HeaderBytes() + 4*len(r.Headers) + 8
}

// offerOf copies the body to the end of bodies, so that the caller may reuse its payload.
func offerOf(queue string, r *jobs.Request, bodies *wire.Coder) wire.Offer {
	start, body := len(bodies.Buf), wire.Body{ContentType: r.ContentType, Headers: r.Headers, Payload: r.Payload}
	bodies.Buf = slices.Grow(bodies.Buf, bodySizeOf(r))
	body.Code(bodies)
	o := wire.Offer{
		Queue: queue, Key: r.Key, Priority: r.Priority, Cost: max(r.Cost, 1), Delay: r.Delay, TTL: r.TTL,
		Weight: uint32(len(r.Payload) + r.HeaderBytes()), Body: bodies.Buf[start:],
	}
	if !r.At.IsZero() {
		o.At = shaper.At(r.At)
	}
	if r.IdempotencyKey != "" {
		// One producer must not be able to craft a key that swallows another's job.
		sum := sha256.Sum256([]byte(r.IdempotencyKey))
		o.Idempotency = wire.Idempotency{
			Key:     [2]uint64{binary.LittleEndian.Uint64(sum[:]), binary.LittleEndian.Uint64(sum[8:])},
			Payload: xxhash.Sum64(r.Payload),
		}
	}
	return o
}

func (g *group) sendOffers(offers []wire.Offer, size int) ([]answer, error) {
	repeatable := !slices.ContainsFunc(offers, func(o wire.Offer) bool { return !o.Idempotency.IsSet() })
	return g.answers(fleet.Request{Message: &wire.Submit{Offers: offers}, Size: size, Repeatable: repeatable})
}
