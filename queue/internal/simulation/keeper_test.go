package simulation

import (
	"time"

	"github.com/weirq/weir/queue/internal/keeper"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// log takes a frame only at its end, as the broker's does.
type log struct {
	first  uint64
	frames [][]byte
}

func (l *log) next() uint64 { return l.first + uint64(len(l.frames)) }

func (l *log) size() (bytes int) {
	for _, frame := range l.frames {
		bytes += len(frame)
	}
	return bytes
}

func (l *log) trim(before uint64) {
	if before > l.first {
		l.first, l.frames = before, l.frames[before-l.first:]
	}
}

// keeperProcess does for a machine what the host package does.
type keeperProcess struct {
	world   *world
	machine *keeper.Machine
	// skew is how far its clock is from the true time.
	skew             time.Duration
	writing, stopped bool
	alarm            alarm
}

// elect starts a keeper from the log. The last one runs on, until it finds that it cannot write.
func (w *world) elect() {
	k := &keeperProcess{world: w, machine: keeper.New(keeper.Config{Group: spec.DefaultGroup, Seed: w.random.Uint64()})}
	k.alarm.do = k.step
	w.log.frames = append(w.log.frames, keeper.Marker(w.random.Uint64()))
	for i, frame := range w.log.frames {
		if err := k.machine.Replay(w.log.first+uint64(i), frame); err != nil {
			w.t.Fatal(err)
		}
	}
	// The clocks of two machines differ, but a keeper's never starts behind its log.
	k.skew = max(w.between(-keeper.ClockDoubt/2, keeper.ClockDoubt/2), k.machine.Now().Sub(genesis.Add(w.now)))
	if err := k.machine.Start(k.clock()); err != nil {
		w.t.Fatal(err)
	}
	w.keeper = k
	k.step()
	for _, worker := range w.workers {
		w.after(w.between(0, 2*ms), worker.rejoin)
	}
}

// failOver kills the keeper, and elects another after a gap.
func (w *world) failOver(gap time.Duration) {
	w.keeper.stopped = true
	w.run(gap)
	w.elect()
}

func (k *keeperProcess) clock() shaper.Time { return genesis.Add(k.world.now + k.skew) }

func (k *keeperProcess) handle(from keeper.Caller, request wire.Message) {
	if k.stopped {
		return
	}
	if reply := k.machine.Handle(k.clock(), from, request); reply != nil {
		from.Send(wire.Append(nil, reply))
	}
	k.step()
}

func (k *keeperProcess) step() {
	if k.stopped || k.writing {
		return
	}
	k.machine.Advance(k.clock())
	for c, ok := k.machine.Seal(); ok; c, ok = k.machine.Seal() {
		if len(c.Frame) > 0 {
			k.write(c)
			return
		}
		k.release(c)
	}
	k.world.wake(&k.alarm, k.machine.NextWake().Sub(k.clock()))
}

func (k *keeperProcess) write(c keeper.Commit) {
	w, took := k.world, k.world.between(100*time.Microsecond, 500*time.Microsecond)
	if w.chance(w.weather.slowWrite) {
		took = w.between(5*ms, 400*ms)
	}
	k.writing = true
	// A write may land after its keeper has died.
	w.after(took/2, func() {
		if c.Seq != w.log.next() {
			k.stopped = true
			return
		}
		w.log.frames = append(w.log.frames, c.Frame)
	})
	w.after(took, func() {
		if k.writing = false; !k.stopped {
			k.release(c)
			k.step()
		}
	})
}

func (k *keeperProcess) release(c keeper.Commit) {
	w := k.world
	k.machine.Stored(k.clock(), c)
	for _, reply := range c.Replies {
		for body := range reply.Bodies {
			frame := k.read(body.Frame)
			if frame == nil {
				return
			}
			body.Data = frame[body.Offset:][:body.Length]
		}
		if grant, ok := reply.Message.(*wire.Grant); ok {
			grant.Sent = k.clock()
		}
		reply.To.Send(wire.Append(nil, reply.Message))
	}
	w.log.trim(c.Trim)
	if c.Reread != (keeper.Span{}) {
		w.after(w.between(ms, 20*ms), func() { k.relocate(c.Reread) })
	}
}

func (k *keeperProcess) relocate(span keeper.Span) {
	for seq := span.First; seq < span.End && !k.stopped; seq++ {
		if frame := k.read(seq); frame != nil {
			if err := k.machine.Relocate(seq, frame); err != nil {
				k.world.t.Fatal(err)
			}
		}
	}
	k.step()
}

// read stops a keeper whose successor has trimmed the frame.
func (k *keeperProcess) read(seq uint64) []byte {
	l := &k.world.log
	if seq >= l.first && seq < l.next() {
		return l.frames[seq-l.first]
	}
	if k == k.world.keeper {
		k.world.t.Fatalf("the keeper needs frame %d, and the log holds %d to %d", seq, l.first, l.next()-1)
	}
	k.stopped = true
	return nil
}
