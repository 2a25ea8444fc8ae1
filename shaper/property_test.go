package shaper_test

import (
	"flag"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weirq/weir/shaper"
)

// TestMain fixes the seed, which -rapid.seed=0 makes random again.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

const steps = 40

// The model forgets no key, so agreeing with it shows that forgetting gives nothing away.
func TestEachAlgorithmPerKeyMatchesItsModel(t *testing.T) {
	for _, algorithm := range timedAlgorithms {
		t.Run(string(algorithm), rapid.MakeCheck(func(t *rapid.T) {
			s := anySpec(t, algorithm)
			limits, keys := shaper.Limits{Shared: []shaper.Spec{s}}, []string{""}
			if rapid.Bool().Draw(t, "per key") {
				limits, keys = shaper.Limits{PerKey: []shaper.Spec{s}}, []string{"", "a", "b", "c"}
			}
			l, models := newLimiter(t, limits), map[string]*model{}
			for _, key := range keys {
				models[key] = &model{Spec: s}
			}
			clock, now := noon, shaper.Time(0)
			for range steps {
				clock = clock.Add(anyStep(t, s))
				now = max(now, clock)
				key, cost := rapid.SampledFrom(keys).Draw(t, "key"), anyCost(t)
				checkDecision(t, models[key], l.TakeAt(clock, key, cost), clock, now, cost)
			}
		}))
	}
}

// checkDecision holds d against the model, and records it there. now is the latest that the clock has shown.
func checkDecision(t *rapid.T, m *model, d shaper.Decision, clock, now shaper.Time, cost int64) {
	due, patience, slack := m.earliest(now, cost), m.patience(), m.slack()
	if d.Allowed {
		if at := now.Add(d.Wait); !near(at, due, slack) || d.Wait-slack > patience || at == shaper.Never {
			t.Fatalf("%v: allowed cost %d after %v; the model has it due after %v", m.Spec, cost, d.Wait, due.Sub(now))
		}
		m.uses = append(m.uses, shaper.Use{At: now.Add(d.Wait), Cost: cost})
		return
	}
	switch retry := due.Add(-patience); {
	case d.Limit != m.Spec:
		t.Fatalf("refused by %v, want %v", d.Limit, m.Spec)
	case due == shaper.Never && d.Wait == shaper.Forever:
	case due == shaper.Never && m.isBucket() && cost <= m.Burst && d.Wait > 10*tenYears: // Its debt runs past the end of Time.
	case d.Wait == shaper.Forever && m.isBucket() && due.Sub(now) > 10*tenYears:
	case d.Wait <= 0 || retry.Add(2*slack) <= now || !near(clock.Add(d.Wait), retry, 2*slack):
		t.Fatalf("%v: refused cost %d for %v; the model has it due after %v, with patience %v", m.Spec, cost, d.Wait, due.Sub(clock), patience)
	}
}

// roundSpec draws a limit with no delay whose arithmetic has no rounding.
func roundSpec(t *rapid.T) shaper.Spec {
	r := shaper.Rate{Count: rapid.SampledFrom([]float64{1, 2, 5}).Draw(t, "count"), Per: rapid.SampledFrom([]time.Duration{500 * ms, time.Second}).Draw(t, "per")}
	return rapid.SampledFrom([]shaper.Spec{tokenBucket(r, 3), fixedWindow(r), slidingWindow(r), concurrency(4)}).Draw(t, "spec")
}

func TestStackIsAllOrNothing(t *testing.T) {
	type flight struct {
		shaper.Decision
		key  string
		cost int64
	}
	rapid.Check(t, func(t *rapid.T) {
		specs := rapid.SliceOfN(rapid.Custom(roundSpec), 1, 3)
		limits := shaper.Limits{Shared: specs.Draw(t, "shared"), PerKey: specs.Draw(t, "per key")}
		l, now := newLimiter(t, limits), noon
		var flights []flight
		uses := map[string][]shaper.Use{}
		// The key "" stands for all of them.
		fits := func(specs []shaper.Spec, key string, cost int64) bool {
			inFlight := cost
			for _, f := range flights {
				if key == "" || f.key == key {
					inFlight += f.cost
				}
			}
			return !slices.ContainsFunc(specs, func(s shaper.Spec) bool {
				if s.Algorithm == shaper.Concurrency {
					return inFlight > s.Limit
				}
				return (&model{s, uses[key]}).earliest(now, cost) > now
			})
		}
		for range steps {
			now = now.Add(time.Duration(rapid.IntRange(0, 4).Draw(t, "step")) * 100 * ms)
			if i := rapid.IntRange(0, 3).Draw(t, "lands"); i < len(flights) {
				flights[i].Release()
				flights = slices.Delete(flights, i, i+1)
			}
			key, cost := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "key"), rapid.Int64Range(1, 2).Draw(t, "cost")
			wanted, d := fits(limits.Shared, "", cost) && fits(limits.PerKey, key, cost), l.TakeAt(now, key, cost)
			if d.Allowed != wanted {
				t.Fatalf("got %+v, want allowed to be %v", d, wanted)
			}
			if use := (shaper.Use{At: now, Cost: cost}); d.Allowed {
				flights, uses[""], uses[key] = append(flights, flight{d, key, cost}), append(uses[""], use), append(uses[key], use)
			}
		}
	})
}

func TestLargeSlidingWindowIsNeverOverAndBarelyLate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.SampledFrom([]int64{1025, 50_000, 1e15}).Draw(t, "limit")
		s := slidingWindow(shaper.PerSecond(float64(limit)))
		meter, m, now := s.NewMeter(), &model{Spec: s}, noon
		for range steps {
			now = now.Add(rapid.SampledFrom([]time.Duration{0, 1, 300 * time.Microsecond, 90 * ms}).Draw(t, "step"))
			cost := limit/rapid.Int64Range(2, 30).Draw(t, "share") + 1
			due := m.earliest(now, cost)
			if now = meter.Earliest(now, cost); now < due || now.Sub(due) > ms {
				t.Fatalf("due %v after the model, want 0 to a thousandth of the window", now.Sub(due))
			}
			meter.Take(now, cost)
			m.uses = append(m.uses, shaper.Use{At: now, Cost: cost})
		}
	})
}

// A meter has no clock to hold still: it is asked at any time, booked ahead, refunded and restored.
func TestMeterKeepsItsBoundWhateverTheOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anySpec(t, shaper.TokenBucket, shaper.FixedWindow, shaper.SlidingWindow)
		meter, now := s.NewMeter(), noon
		var uses []shaper.Use
		for range steps {
			now = now.Add(anyStep(t, s))
			cost := anyCost(t)
			switch action := rapid.IntRange(0, 9).Draw(t, "action"); {
			case action == 9:
				meter = s.Inherit(s, meter.Uses())
			case action == 8 && len(uses) > 0:
				i := len(uses) - 1 - rapid.IntRange(0, len(uses)-1).Draw(t, "refunded")
				meter.Refund(uses[i].At, uses[i].Cost)
				uses = slices.Delete(uses, i, i+1)
			default:
				if at := meter.Earliest(now, cost); at != shaper.Never {
					meter.Take(at, cost)
					uses = append(uses, shaper.Use{At: at, Cost: cost})
				}
			}
		}
		slices.SortStableFunc(uses, func(a, b shaper.Use) int { return int(max(min(a.At-b.At, 1), -1)) })
		for i, u := range uses {
			m := model{s, uses[:i]}
			if due := m.earliest(u.At, u.Cost); due.Sub(u.At) > m.slack() {
				t.Fatalf("%v: use %d of %v is %v early", s, i, uses, due.Sub(u.At))
			}
		}
	})
}

func TestMeterIsAsGoodAsNewOnceIdle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anySpec(t, timedAlgorithms...)
		meter, now := s.NewMeter(), noon
		for range rapid.IntRange(1, 8).Draw(t, "uses") {
			now = now.Add(anyStep(t, s))
			if at := meter.Earliest(now, 1); at != shaper.Never {
				meter.Take(at, 1)
			}
		}
		now, fresh := meter.IdleAt(), s.NewMeter()
		for range 10 {
			cost := anyCost(t)
			got, wanted := meter.Earliest(now, cost), fresh.Earliest(now, cost)
			if !near(got, wanted, 1) {
				t.Fatalf("%v: an idle meter is %v later than a new one", s, got.Sub(wanted))
			}
			if at := max(got, wanted); at != shaper.Never {
				meter.Take(at, cost)
				fresh.Take(at, cost)
				now = at
			}
		}
	})
}

func TestZeroRateLetsNothingThroughAndUnlimitedEverything(t *testing.T) {
	for _, algorithm := range timedAlgorithms {
		for _, rate := range []shaper.Rate{{}, shaper.PerSecond(0), shaper.PerSecond(-1), shaper.PerSecond(math.NaN()), {Count: 1}} {
			s := shaper.Spec{Algorithm: algorithm, Rate: rate}
			want(t, s.String(), s.NewMeter().Earliest(noon, 1), shaper.Never)
			if _, err := shaper.New(shaper.Limits{Shared: []shaper.Spec{s}}); err == nil {
				t.Errorf("New took %v", s)
			}
		}
		l := shared(t, shaper.Spec{Algorithm: algorithm, Rate: shaper.Unlimited})
		for range 3 {
			want(t, string(algorithm), l.TakeAt(noon, "", math.MaxInt64), shaper.Decision{Allowed: true})
		}
	}
}
