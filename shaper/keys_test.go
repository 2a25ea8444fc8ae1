package shaper_test

import (
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirq/weir/shaper"
)

func TestAFloodOfKeysRefillsNoOne(t *testing.T) {
	s := slidingWindow(shaper.PerMinute(2))
	l := newLimiter(t, shaper.Limits{PerKey: []shaper.Spec{s}, MaxKeys: 3})
	want(t, "the first key", passes(l, "first", 0, 5), 2)
	flood := 0
	for i := range 1000 {
		flood += passes(l, strconv.Itoa(i), 10*time.Second, 1)
	}
	want(t, "of the flood", flood, 2)
	want(t, "the first key again", passes(l, "first", 59*time.Second, 5), 0)
	want(t, "a remembered key", passes(l, "0", 59*time.Second, 5), 1)

	want(t, "a new key", l.TakeAt(noon.Add(59*time.Second), "new", 1), shaper.Decision{Wait: time.Second, Limit: s})
	want(t, "the new key on time", passes(l, "new", time.Minute, 5), 2)
}

func TestAKeyInFlightIsKept(t *testing.T) {
	l := newLimiter(t, shaper.Limits{PerKey: []shaper.Spec{concurrency(1)}, MaxKeys: 1})
	held := l.TakeAt(noon, "a", 1)
	want(t, "another key", l.TakeAt(noon.Add(time.Hour), "b", 1), shaper.Decision{Limit: concurrency(1)})
	want(t, "the same key", passes(l, "a", time.Hour, 1), 0)
	held.Release()
	want(t, "another key, afterwards", passes(l, "b", time.Hour, 2), 1)
}

func TestARefusedCallTakesNoKey(t *testing.T) {
	l := newLimiter(t, shaper.Limits{PerKey: []shaper.Spec{tokenBucket(shaper.PerHour(1), 1)}, MaxKeys: 1})
	want(t, "too large a cost", l.TakeAt(noon, "a", 2).Allowed, false)
	want(t, "another key", passes(l, "b", 0, 1), 1)
}

func TestARaisedRateFreesKeysSooner(t *testing.T) {
	limits := shaper.Limits{PerKey: []shaper.Spec{tokenBucket(shaper.PerHour(1), 1)}, MaxKeys: 1}
	l := newLimiter(t, limits)
	want(t, "passed", passes(l, "a", 0, 1)+passes(l, "b", 0, 1), 1)
	limits.PerKey[0].Rate = tenASecond
	want(t, "Set", l.Set(limits), nil)
	want(t, "another key", passes(l, "b", 100*ms, 1), 1)
}

func TestPassingKeysLeaveNoMemoryBehind(t *testing.T) {
	l, long := newLimiter(t, shaper.Limits{PerKey: []shaper.Spec{slidingWindow(tenASecond), concurrency(1)}}), strings.Repeat("k", 1000)
	before := liveHeap()
	for i := range 100_000 {
		d := l.TakeAt(noon.Add(time.Duration(i)*ms), long+strconv.Itoa(i), 1)
		if d.Release(); !d.Allowed {
			t.Fatalf("key %d was refused", i)
		}
	}
	if grown := liveHeap() - before; grown > 1e6 {
		t.Errorf("a thousand keys in use hold %d bytes", grown)
	}
	runtime.KeepAlive(l)
}

// The sliding window has the largest meter.
func TestAMillionKeysFitIn150MB(t *testing.T) {
	if size := heapOfKeys(t, slidingWindow(shaper.PerHour(10)), 1_000_000); size > 150e6 {
		t.Errorf("they take %d bytes", size)
	}
}
