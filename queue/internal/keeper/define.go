package keeper

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
)

const (
	// maxKinds keeps a definition within one message of the log.
	maxKinds  = 4
	maxQueues = 10_000
)

var emptyDocument = json.RawMessage("{}")

// revise returns the definition as the command leaves it. The settings are not yet checked.
func (d definition) revise(c *wire.Command) (definition, error) {
	var err error
	switch c.Op {
	case wire.OpPut:
		d.Settings = c.Document
	case wire.OpAdopt:
		var moved definition
		err = json.Unmarshal(c.Document, &moved)
		d.Settings, d.Declared, d.Paused = moved.Settings, moved.Declared, moved.Paused
	case wire.OpPatch, wire.OpPatchBudget:
		d.Settings, err = jsonpatch.MergePatch(d.Settings, c.Document)
	default:
		var patch []byte
		if patch, err = d.changesIn(c.Kind, c.Document); err == nil {
			d.Settings, err = jsonpatch.MergePatch(d.Settings, patch)
		}
		others := slices.DeleteFunc(slices.Clone(d.Declared), func(old declaration) bool { return old.Kind == c.Kind })
		if i := d.declaredBy(c.Kind); i < 0 || !bytes.Equal(d.Declared[i].Settings, c.Document) {
			d.Declared = append(others[max(len(others)+1-maxKinds, 0):], declaration{Kind: c.Kind, Settings: c.Document})
		}
	}
	return d, err
}

func (d definition) declaredBy(kind string) int {
	return slices.IndexFunc(d.Declared, func(old declaration) bool { return old.Kind == kind })
}

// changesIn returns, as a merge patch, what a program declares that its kind did
// not declare last time. What an operator has changed since then is left alone.
func (d definition) changesIn(kind string, document []byte) ([]byte, error) {
	if i := d.declaredBy(kind); i >= 0 {
		return jsonpatch.CreateMergePatch(d.Declared[i].Settings, document)
	}
	if len(d.Declared) == 0 {
		return document, nil
	}
	// What only another kind of program has set is not this one's to remove.
	last := d.Declared[len(d.Declared)-1].Settings
	both, err := jsonpatch.MergePatch(last, document)
	if err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(last, both)
}

// revised applies the command to d, and returns the result in its one spelling, and parsed.
func revised[T any](d definition, c *wire.Command, parse func([]byte) (T, error)) (definition, T, *spec.Error) {
	var settings T
	d, err := d.revise(c)
	if err != nil {
		return d, settings, spec.Errorf(spec.Invalid, "the settings must be a JSON object, such as {\"rate\": \"100/s\"}")
	}
	if settings, err = parse(d.Settings); err == nil {
		d.Settings, err = json.Marshal(settings)
	}
	if err != nil {
		return d, settings, spec.Errorf(spec.Invalid, "%v", err)
	}
	if len(d.Settings) > spec.MaxSettingsSize {
		return d, settings, spec.Errorf(spec.Invalid, "the settings would be over 128 KiB: use fewer overrides")
	}
	return d, settings, nil
}

func (m *Machine) defineQueue(c *wire.Command) (*wire.Reply, *spec.Error) {
	q, exists := m.queues[c.Name]
	switch {
	case exists:
	case c.Op == wire.OpPatch:
		return nil, noQueue(c.Name)
	case len(m.queues) >= maxQueues:
		return nil, spec.Errorf(spec.Invalid, "group %q has %d queues, which is the limit: use another group, or keys instead of queues", m.Group, maxQueues)
	default:
		q = newQueue(m.newIncarnation())
		q.Name, q.Settings = c.Name, emptyDocument
	}
	d, settings, err := revised(q.definition, c, spec.ParseSettings)
	if err != nil {
		return nil, err
	}
	if cmp.Or(settings.Group, spec.DefaultGroup) != m.Group {
		return m.moveAway(q, d, settings, c.Op)
	}
	if err := m.checkLinks(q, settings, c.Op); err != nil {
		return nil, err
	}
	quotas, changed := q.quotas, !bytes.Equal(q.Settings, d.Settings)
	if err := q.define(d); err != nil {
		return nil, spec.Errorf(spec.Invalid, "%v", err)
	}
	m.queues[c.Name] = q
	m.logQueue(q)
	if changed {
		m.inheritQuotas(quotas, q.quotas)
		m.linkQueues()
		m.applyChange(q)
	}
	reply := m.queueReply(q)
	reply.Created = !exists
	return reply, nil
}

func (m *Machine) newIncarnation() uint32 {
	for {
		if n := m.random.Uint32(); m.incarnations[n] == nil {
			return n
		}
	}
}

// applyChange makes new settings count for the jobs and workers that are there.
func (m *Machine) applyChange(q *queue) {
	q.easing.next = 0
	if q.settings.Adaptive == nil {
		q.easing.adaptive = adaptive{}
	}
	for s := range q.workers.all {
		if !s.isPull() && s.caller != nil {
			// The worker learns of a shorter lease before it is held to it.
			m.grantFor(s)
			m.alarms.set(&s.expiry, s, m.now.Add(q.lease()))
		}
	}
	m.reconsider(q)
}

// moveAway gives up an empty queue, for the caller to create in its new group.
func (m *Machine) moveAway(q *queue, d definition, settings spec.Settings, op wire.Op) (*wire.Reply, *spec.Error) {
	if q.census != (census{}) {
		return nil, spec.Errorf(spec.NotEmpty, "queue %q holds jobs in group %q, and can change group only when it has none: let it drain, and replay or delete its dead jobs", q.Name, m.Group)
	}
	reply := &wire.Reply{Moved: &wire.Move{Group: cmp.Or(settings.Group, spec.DefaultGroup)}, Created: m.queues[q.Name] != q}
	if reply.Created {
		return reply, nil
	}
	// A config file moves a budget or a pipeline as a whole.
	if op != wire.OpDeclare && (settings.Budget != "" || settings.Feeds != "" || len(q.feeders) > 0) {
		return nil, spec.Errorf(spec.Invalid, "group: queue %q is part of a budget or a pipeline, which stays in one group: change them all in the config file", q.Name)
	}
	// Every part of a definition has been parsed as JSON before.
	reply.Moved.Definition, _ = json.Marshal(d)
	return reply, m.deleteQueue(q, false)
}

func (m *Machine) checkLinks(q *queue, s spec.Settings, op wire.Op) *spec.Error {
	// A program may declare the stages of a pipeline in any order.
	if op != wire.OpDeclare && op != wire.OpAdopt && s.Feeds != "" && s.Feeds != q.settings.Feeds && m.queues[s.Feeds] == nil {
		return spec.Errorf(spec.Invalid, "feeds: group %q has no queue %q: create it first, and keep a pipeline in one group", m.Group, s.Feeds)
	}
	if s.Budget != "" && m.budgets[s.Budget] == nil {
		return spec.Errorf(spec.Invalid, "budget: group %q has no budget %q: add it under budgets in the config file, and keep its queues in one group", m.Group, s.Budget)
	}
	for next := s.Feeds; next != ""; next = m.queues[next].settings.Feeds {
		if next == q.Name {
			return spec.Errorf(spec.Invalid, "feeds: the pipeline would lead back to %q, and could never start: remove one link", q.Name)
		}
		if m.queues[next] == nil {
			break
		}
	}
	return nil
}

func (m *Machine) deleteQueue(q *queue, force bool) *spec.Error {
	if held := q.census.depth() + q.census[dead]; held > 0 && !force {
		return spec.Errorf(spec.NotEmpty, "queue %q holds %d jobs, counting dead ones: let it drain, or delete it with force=true to destroy them", q.Name, held)
	}
	m.dropQueue(q)
	wire.Uint(m.record(recordDelete), &q.Incarnation)
	m.joinBudget(q, nil)
	m.linkQueues()
	return nil
}

func (m *Machine) defineBudget(c *wire.Command) (*wire.Reply, *spec.Error) {
	d := definition{Name: c.Name, Settings: emptyDocument}
	if b := m.budgets[c.Name]; b != nil {
		if d = b.definition; c.Op == wire.OpGetBudget {
			return &wire.Reply{Budget: b.settings}, nil
		}
	} else if c.Op != wire.OpDeclareBudget {
		return nil, spec.Errorf(spec.NoBudget, "there is no budget %q: add it under budgets in the config file", c.Name)
	}
	d, settings, err := revised(d, c, spec.ParseBudget)
	if err != nil {
		return nil, err
	}
	if cmp.Or(settings.Group, spec.DefaultGroup) != m.Group {
		return nil, spec.Errorf(spec.Invalid, "group: budget %q is in group %q, with its queues: change their group in the config file", c.Name, m.Group)
	}
	b := m.budgetNamed(c.Name)
	quotas := b.quotas
	if err := b.define(d); err != nil {
		return nil, spec.Errorf(spec.Invalid, "%v", err)
	}
	m.logDefinition(recordBudget, &b.definition)
	m.inheritQuotas(quotas, b.quotas)
	m.reconsiderBudget(b)
	return &wire.Reply{Budget: b.settings}, nil
}
