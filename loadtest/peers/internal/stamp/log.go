package stamp

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/weirq/weir/loadtest/measure"
)

// Start is one call of a handler: when, in microseconds, and with which number.
type Start struct{ Micros, Number int64 }

// Starts are in no particular order.
type Starts []Start

// Once reports an error unless exactly want jobs started, none of them twice.
func (s Starts) Once(want int) error {
	numbers := make([]int64, len(s))
	for i, start := range s {
		numbers[i] = start.Number
	}
	slices.Sort(numbers)
	if len(s) > 0 && numbers[0] < 0 {
		return errors.New("a payload arrived damaged")
	}
	if distinct := len(slices.Compact(numbers)); distinct != want || len(s) != want {
		return fmt.Errorf("%d jobs started %d times in all; want %d jobs, once each", distinct, len(s), want)
	}
	return nil
}

// Timeline returns the times in order, counted from the first, and when that was.
func (s Starts) Timeline() (t measure.Timeline, first time.Time) {
	if len(s) == 0 {
		return nil, time.Time{}
	}
	origin := slices.MinFunc(s, func(a, b Start) int { return cmp.Compare(a.Micros, b.Micros) }).Micros
	for _, start := range s {
		t = append(t, time.Duration(start.Micros-origin)*time.Microsecond)
	}
	slices.Sort(t)
	return t, time.UnixMicro(origin)
}

// Log collects starts. It is safe for concurrent use.
type Log struct {
	mu sync.Mutex
	// Chunks, since copying one large slice as it grows would stall the handlers.
	full    [][]Start
	filling []Start
}

// Record notes that the job with this payload starts now.
func (l *Log) Record(payload []byte) {
	start := Start{time.Now().UnixMicro(), Read(payload)}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.filling) == cap(l.filling) {
		l.full, l.filling = append(l.full, l.filling), make([]Start, 0, 1<<14)
	}
	l.filling = append(l.filling, start)
}

// Starts returns what has been recorded.
func (l *Log) Starts() Starts {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append(slices.Concat(l.full...), l.filling...)
}

// Save writes the log as pairs of little-endian 64-bit integers.
func (l *Log) Save(path string) error {
	data, err := binary.Append(nil, binary.LittleEndian, l.Starts())
	return errors.Join(err, os.WriteFile(path, data, 0o600))
}

// Load reads what [Log.Save] wrote.
func Load(path string) (Starts, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	starts := make(Starts, len(data)/binary.Size(Start{}))
	_, err = binary.Decode(data, binary.LittleEndian, starts)
	return starts, err
}
