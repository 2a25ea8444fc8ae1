package keeper

import (
	"time"

	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// retrySoon is the Retry-After of a refusal that does not end at a known time.
const retrySoon = time.Second

func (l limit) keyOf(key string) string {
	if l.perKey {
		return key
	}
	return ""
}

// call is the concurrency limits that one call, which may be a batch, already counts against.
type call map[meterName]bool

// admit uses up all of the limits or none.
func (m *Machine) admit(limits []limit, key string, cost int64, c call) wire.Verdict {
	var passes [spec.MaxListed]shaper.Time
	var refused, allowed wire.Verdict
	for i, l := range limits {
		at, retry, ok := m.check(l, l.keyOf(key), cost, c)
		switch {
		case ok:
			passes[i], allowed.Wait = at, max(allowed.Wait, at.Sub(m.now))
		case retry == 0:
			return wire.Verdict{RefusedBy: i + 1}
		case retry > refused.Wait:
			refused = wire.Verdict{RefusedBy: i + 1, Wait: retry}
		}
	}
	if refused.RefusedBy > 0 {
		return refused
	}
	for i, l := range limits {
		switch l.spec.Algorithm {
		case shaper.Sample:
		case shaper.Concurrency:
			if name := (meterName{l.family, l.keyOf(key)}); !c[name] {
				c[name] = true
				m.holdInFlight(name, allowed.Wait)
			}
		default:
			m.use(l, l.keyOf(key), shaper.Use{At: passes[i], Cost: cost})
		}
	}
	return allowed
}

func (m *Machine) check(l limit, key string, cost int64, c call) (at shaper.Time, retry time.Duration, ok bool) {
	switch l.spec.Algorithm {
	case shaper.Sample:
		return m.now, retrySoon, shaper.Sampled(l.spec.Percent, m.random.Uint64())
	case shaper.Concurrency:
		name := meterName{l.family, key}
		return m.now, retrySoon, c[name] || m.inFlight[name] < l.spec.Limit
	}
	// Forgetting another key to make room would hand that key a fresh allowance.
	if family := m.meters.families[l.family]; len(family) >= maxKeysPerLimit && family[key] == nil {
		return m.now, retrySoon, false
	}
	if at = m.earliest(l, key, m.now, cost); at == shaper.Never {
		return at, 0, false
	}
	retry = at.Sub(m.now) - l.spec.Patience()
	return at, retry, retry <= 0
}

// holdInFlight counts a submit until it is stored and has sat out its delay.
func (m *Machine) holdInFlight(name meterName, delay time.Duration) {
	m.inFlight[name]++
	land := func() {
		if m.inFlight[name]--; m.inFlight[name] == 0 {
			delete(m.inFlight, name)
		}
	}
	if delay > 0 {
		m.after(delay, land)
	} else {
		m.log.open.onStored = append(m.log.open.onStored, land)
	}
}

// ask answers for a cluster-wide limiter.
func (m *Machine) ask(a *wire.Ask) wire.Message {
	if err := spec.ValidateLimiter(a.Limiter, a.Specs); err != nil {
		return refusal(spec.Errorf(spec.Invalid, "%v", err))
	}
	if err := m.storageRefusal(0); err != nil {
		return refusal(err)
	}
	var limits []limit
	for _, s := range a.Specs {
		limits = appendLimit(limits, "limiter/"+a.Limiter, s, true)
	}
	verdicts := &wire.Verdicts{Items: make([]wire.Verdict, len(a.Takes))}
	for i, take := range a.Takes {
		verdicts.Items[i] = m.admit(limits, take.Key, max(take.Cost, 1), nil)
	}
	return verdicts
}
