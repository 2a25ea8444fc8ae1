package keeper

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirq/weir/shaper"
)

// maxKeysPerLimit bounds the keys that one limit at the door, or of a limiter, remembers.
const maxKeysPerLimit = 1_000_000

// limit is one configured limit. Its use is kept in meters, one for each key.
type limit struct {
	// family names the meters. It stays the same when the limit's numbers
	// change, so that a change never hands out a fresh allowance.
	family string
	spec   *shaper.Spec
	perKey bool
}

func (l limit) isSet() bool { return l.spec != nil }

func paceLimit(family string, rate shaper.Rate, burst int64) limit {
	if rate.IsZero() || rate.IsUnlimited() {
		return limit{}
	}
	return limit{family: family, spec: &shaper.Spec{Algorithm: shaper.Pace, Rate: rate, Burst: cmp.Or(burst, 1)}}
}

// appendLimit names a limit by what it is, and not by its place in the list.
func appendLimit(limits []limit, owner string, s shaper.Spec, perKey bool) []limit {
	family := owner + "/" + string(s.Algorithm)
	if s.Algorithm == shaper.FixedWindow || s.Algorithm == shaper.SlidingWindow {
		family += "/" + s.Rate.Per.String()
	}
	if perKey {
		family += "/key"
	}
	for slices.ContainsFunc(limits, func(l limit) bool { return l.family == family }) {
		family += "+"
	}
	return append(limits, limit{family: family, spec: &s, perKey: perKey})
}

type meterName struct{ family, key string }

// meter is the recent use of one limit by one key. It is dropped once it is idle.
type meter struct {
	shaper.Meter
	id   uint64
	name meterName
	spec *shaper.Spec
	idle timer[alarm]
}

type meters struct {
	families map[string]map[string]*meter
	count    int
	lastID   uint64
	lastSpec *shaper.Spec
}

func (ms *meters) find(name meterName) *meter { return ms.families[name.family][name.key] }

// shared lets meters that are made in a row point to one copy of their spec.
func (ms *meters) shared(s shaper.Spec) *shaper.Spec {
	if ms.lastSpec == nil || *ms.lastSpec != s {
		ms.lastSpec = new(s)
	}
	return ms.lastSpec
}

func (m *Machine) installMeter(id uint64, name meterName, s *shaper.Spec, uses []shaper.Use) *meter {
	mt := m.meters.find(name)
	if mt == nil {
		if m.meters.families[name.family] == nil {
			m.meters.families[name.family] = map[string]*meter{}
		}
		mt = &meter{name: name}
		m.meters.families[name.family][name.key] = mt
		m.meters.count++
		m.alarms.set(&mt.idle, mt, m.now)
	}
	mt.Meter, mt.id, mt.spec = s.NewMeter(), id, s
	for _, u := range uses {
		mt.apply(u)
	}
	return mt
}

// ring drops the meter if it has been idle for longer than any slot is backdated.
func (mt *meter) ring(m *Machine) {
	const margin = 2 * maxBackdating
	if at := mt.IdleAt().Add(margin); at > m.now {
		// Whole seconds let one wake-up serve many meters.
		m.alarms.set(&mt.idle, mt, (at - at%shaper.Time(time.Second)).Add(time.Second))
		return
	}
	family := m.meters.families[mt.name.family]
	if delete(family, mt.name.key); len(family) == 0 {
		delete(m.meters.families, mt.name.family)
	}
	m.meters.count--
}

func (mt *meter) apply(u shaper.Use) {
	if u.Cost < 0 {
		mt.Refund(u.At, -u.Cost)
	} else {
		mt.Take(u.At, u.Cost)
	}
}

func (m *Machine) logMeter(mt *meter) {
	r := meterRecord{ID: mt.id, meterName: mt.name, Spec: *mt.spec, Uses: mt.Uses()}
	r.code(m.record(recordMeter))
}

func (m *Machine) newMeter(l limit, key string, uses []shaper.Use) *meter {
	m.meters.lastID++
	mt := m.installMeter(m.meters.lastID, meterName{l.family, key}, m.meters.shared(*l.spec), uses)
	m.logMeter(mt)
	return mt
}

// meterOf returns nil if the key has no recent use. It carries that use over if the limit has changed.
func (m *Machine) meterOf(l limit, key string) *meter {
	mt := m.meters.find(meterName{l.family, key})
	if mt != nil && *mt.spec != *l.spec {
		return m.newMeter(l, key, l.spec.Inherit(*mt.spec, mt.Uses()).Uses())
	}
	return mt
}

// earliest is the first time, from the given one, at which the limit lets cost through.
func (m *Machine) earliest(l limit, key string, from shaper.Time, cost int64) shaper.Time {
	if !l.isSet() {
		return from
	}
	if mt := m.meterOf(l, key); mt != nil {
		return mt.Earliest(from, cost)
	}
	if cost == 1 {
		return from
	}
	return l.spec.NewMeter().Earliest(from, cost)
}

// use takes from a limit or, with a negative cost, refunds.
func (m *Machine) use(l limit, key string, u shaper.Use) {
	if !l.isSet() {
		return
	}
	if mt := m.meterOf(l, key); mt != nil {
		mt.apply(u)
		r := useRecord{ID: mt.id, Use: u}
		r.code(m.record(recordUse))
	} else if u.Cost > 0 {
		m.newMeter(l, key, []shaper.Use{u})
	}
}

// inheritQuotas starts each quota whose window is new with the use that the longest old one remembers.
func (m *Machine) inheritQuotas(old, quotas []limit) {
	if len(old) == 0 {
		return
	}
	longest := slices.MaxFunc(old, func(a, b limit) int { return cmp.Compare(a.spec.Rate.Per, b.spec.Rate.Per) })
	heir := func(l limit) bool {
		return !slices.ContainsFunc(old, func(o limit) bool { return o.family == l.family })
	}
	for _, quota := range quotas {
		if mt := m.meterOf(longest, ""); mt != nil && heir(quota) {
			m.newMeter(quota, "", mt.Uses())
		}
	}
}
