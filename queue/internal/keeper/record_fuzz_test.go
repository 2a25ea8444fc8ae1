package keeper

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/shaper"
)

var seedTime = shaper.At(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC))

// takeOver returns a machine that has read the frames, and then its own marker.
func takeOver(frames ...[]byte) (*Machine, error) {
	m := New(Config{Group: "default"})
	for i, frame := range append(frames, Marker(1)) {
		if err := m.Replay(uint64(i+1), frame); err != nil {
			return nil, err
		}
	}
	return m, m.Start(seedTime)
}

// sealAll returns the frames that wait to be stored, and the last permit in their replies.
func sealAll(m *Machine) (frames [][]byte, last wire.Settlement) {
	for c, ok := m.Seal(); ok; c, ok = m.Seal() {
		if len(c.Frame) > 0 {
			frames = append(frames, c.Frame)
		}
		for _, reply := range c.Replies {
			if g, ok := reply.Message.(*wire.Grant); ok && len(g.Permits) > 0 {
				last = wire.Settlement{Queue: "sms", Incarnation: g.Queue, Run: g.Permits[0].Run}
			}
		}
	}
	return frames, last
}

func restateAll(m *Machine) [][]byte {
	for _, step := range m.restatement() {
		step()
	}
	frames, _ := sealAll(m)
	return frames
}

// seedFrame joins all that a keeper writes in a short life into one frame.
func seedFrame(t testing.TB) []byte {
	m, err := takeOver()
	if err != nil {
		t.Fatal(err)
	}
	var frames [][]byte
	handle := func(requests ...wire.Message) wire.Settlement {
		for _, request := range requests {
			m.Handle(seedTime, nil, request)
		}
		m.Advance(seedTime)
		written, last := sealAll(m)
		frames = append(frames, written...)
		return last
	}
	handle(
		&wire.Command{Op: wire.OpDeclareBudget, Name: "b", Document: []byte(`{"quotas":["9/h"]}`)},
		&wire.Command{Op: wire.OpPut, Name: "sms", Document: []byte(`{"rate":"unlimited","budget":"b"}`)},
		&wire.Command{Op: wire.OpPause, Name: "sms", Key: "paused"},
		&wire.Command{Op: wire.OpPut, Name: "old", Document: []byte(`{"rate":"1/s"}`)},
		&wire.Command{Op: wire.OpDelete, Name: "old"},
	)
	for i, result := range []wire.Result{wire.Done, wire.Failed, wire.Permanent, wire.Extend, wire.Throttled} {
		offer := wire.Offer{Queue: "sms", Key: "k", Cost: 1, Body: []byte("body"), Idempotency: wire.Idempotency{Key: [2]uint64{1, uint64(i)}}}
		run := handle(&wire.Submit{Offers: []wire.Offer{offer}}, &wire.Pull{Queue: "sms", Max: 1})
		run.Result = result
		handle(&wire.Settle{Items: []wire.Settlement{run}})
	}
	wire.Uint(m.record(recordTrim), new(uint64(1)))
	joined := Marker(1)
	for _, frame := range append(frames, restateAll(m)...) {
		c := wire.Reader(frame)
		new(header).code(c)
		joined = append(joined, c.Buf...)
	}
	return joined
}

func TestTheFuzzSeedHoldsEveryKindOfRecord(t *testing.T) {
	seen, seed := map[recordKind]bool{}, seedFrame(t)
	err := readFrame(1, seed, func(_ header, r *record) error {
		seen[r.kind] = true
		return nil
	})
	if _, replayErr := takeOver(seed); err != nil || replayErr != nil || len(seen) != int(recordTrim) {
		t.Errorf("kinds %v, errors %v, %v", seen, err, replayErr)
	}
}

func TestAFrameThatCannotBeReadIsRefused(t *testing.T) {
	seed := seedFrame(t)
	if _, err := takeOver(append(bytes.Clone(seed), 0x7f)); !errors.Is(err, wire.ErrMalformed) {
		t.Errorf("an unknown kind of record: got %v", err)
	}
	if _, err := takeOver(seed[:len(seed)-1]); !errors.Is(err, wire.ErrMalformed) {
		t.Errorf("a frame cut short: got %v", err)
	}
	seed[0] = Format + 1
	if _, err := takeOver(seed); !errors.Is(err, errNewerFormat) {
		t.Errorf("a newer format: got %v", err)
	}
}

func TestALogThatHasLostItsHeadIsRefused(t *testing.T) {
	m := New(Config{Group: "default"})
	if err := errors.Join(m.Replay(7, seedFrame(t)), m.Replay(8, Marker(1))); err != nil {
		t.Fatal(err)
	}
	if err := m.Start(seedTime); err == nil || !strings.Contains(err.Error(), "jobs are missing") {
		t.Errorf("got %v", err)
	}
}

// A keeper either refuses a frame, or serves from it and leaves a log that the next keeper can read.
func FuzzStoredRecords(f *testing.F) {
	seed := seedFrame(f)
	for _, frame := range [][]byte{seed, seed[:len(seed)/2], Marker(1), {}} {
		f.Add(frame)
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		m, err := takeOver(frame)
		if err != nil {
			return
		}
		m.Handle(seedTime, nil, &wire.Command{Op: wire.OpList})
		m.Handle(seedTime, nil, &wire.Pull{Queue: "sms", Max: 10})
		m.Advance(seedTime.Add(2 * time.Hour))
		if _, err := takeOver(append([][]byte{frame, Marker(1)}, restateAll(m)...)...); err != nil {
			t.Fatalf("the next keeper cannot read the log: %v", err)
		}
	})
}
