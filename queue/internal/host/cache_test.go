package host

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/weirq/weir/queue/internal/broker"
	"github.com/weirq/weir/queue/internal/wire"
)

const frameLength, bodyLength = 128 << 10, 256

// reader serves bodies as the courier does, from frames that overlap in one block of noise.
type reader struct {
	*cache
	t     *testing.T
	noise []byte
	reads int
}

func newReader(t *testing.T) *reader {
	c, err := newCache()
	if err != nil {
		t.Fatal(err)
	}
	noise := make([]byte, 2*frameLength)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return &reader{cache: c, t: t, noise: noise}
}

func (r *reader) serve(seq uint64, nth int) {
	frame := r.noise[seq:][:frameLength]
	body := wire.Stored{Frame: seq, Offset: uint32(nth * bodyLength), Length: bodyLength}
	if !r.fill(&body) {
		r.reads++
		r.addRead(broker.Frame{Seq: seq, Data: frame}, body)
	} else if !bytes.Equal(body.Data, frame[body.Offset:][:bodyLength]) {
		r.t.Fatalf("body %d of frame %d has the wrong bytes", nth, seq)
	}
	if r.recentBytes > recentSize || r.excerptBytes > excerptsSize {
		r.t.Fatalf("the cache holds %d bytes of frames and %d of excerpts", r.recentBytes, r.excerptBytes)
	}
}

func TestJobsInOrderReadEachFrameOnceAndKeepNoExcerpts(t *testing.T) {
	const frames = 300
	r := newReader(t)
	for seq := range uint64(frames) {
		for nth := range frameLength / bodyLength {
			r.serve(seq, nth)
		}
	}
	if r.reads != frames || r.excerpts != 0 {
		t.Errorf("%d reads of %d frames left %d excerpts", r.reads, frames, r.excerpts)
	}
}

func TestTurnsAcrossTheLogShareReads(t *testing.T) {
	const frames, rounds = 4000, 200
	r := newReader(t)
	for nth := range rounds {
		for seq := range uint64(frames) {
			r.serve(seq, nth)
		}
		if nth%10 == 0 {
			r.age()
		}
	}
	if most := frames * rounds / 20; r.reads > most {
		t.Errorf("%d reads, want at most %d", r.reads, most)
	}
}

func TestAnyOrderGetsTheRightBytesAndIsForgottenOnceUnused(t *testing.T) {
	r, random := newReader(t), rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		r.serve(random.Uint64N(1000), random.IntN(frameLength/bodyLength))
	}
	if r.age(); r.excerpts == 0 {
		t.Error("no excerpt outlived its generation")
	}
	if r.age(); r.excerpts != 0 || r.excerptBytes != 0 || len(r.old) > 0 {
		t.Errorf("%d excerpts of %d bytes are left, in %d frames", r.excerpts, r.excerptBytes, len(r.old))
	}
}
