package measure

import (
	"slices"
	"sync"
	"time"
)

// Recorder notes the arrivals of jobs that are numbered from 0, on the
// monotonic clock. It is safe for concurrent use.
type Recorder struct {
	origin time.Time

	mu       sync.Mutex
	arrivals Timeline
	first    []time.Duration // by job; 0 until it arrives
	distinct int
}

// NewRecorder returns a recorder whose times count from now.
func NewRecorder() *Recorder { return &Recorder{origin: time.Now()} }

// Sibling returns an empty recorder on the same clock.
func (r *Recorder) Sibling() *Recorder { return &Recorder{origin: r.origin} }

// Now is the time since the recorder was made.
func (r *Recorder) Now() time.Duration { return time.Since(r.origin) }

// Record notes that a job arrives now. Memory grows with the highest job number.
func (r *Recorder) Record(job int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := max(r.Now(), 1)
	r.arrivals = append(r.arrivals, now)
	if missing := job + 1 - len(r.first); missing > 0 {
		r.first = append(r.first, make([]time.Duration, missing)...)
	}
	if r.first[job] == 0 {
		r.first[job] = now
		r.distinct++
	}
}

// Timeline returns the time of every arrival so far, repeats included.
func (r *Recorder) Timeline() Timeline {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.arrivals) // Later appends leave these elements alone.
}

// First returns when a job first arrived, if it has.
func (r *Recorder) First(job int) (at time.Duration, arrived bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if job >= len(r.first) {
		return 0, false
	}
	return r.first[job], r.first[job] != 0
}

// Counts returns how many jobs have arrived, and how many further arrivals were repeats.
func (r *Recorder) Counts() (jobs, repeats int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.distinct, len(r.arrivals) - r.distinct
}
