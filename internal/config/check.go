package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weirq/weir/queue/spec"
)

// below places err, if any, under path.
func below(err error, path ...string) error {
	if err == nil {
		return nil
	}
	inner, ok := errors.AsType[*spec.FieldError](err)
	if !ok {
		inner = &spec.FieldError{Problem: err.Error()}
	}
	return &spec.FieldError{Path: slices.Concat(path, inner.Path), Problem: inner.Problem}
}

// Names returns the names of the file's queues, sorted.
func (f *File) Names() []string { return slices.Sorted(maps.Keys(f.Queues)) }

// check returns the file's first problem, and gives each budget the group of its queues.
func (f *File) check(incomplete map[part]bool) error {
	for _, name := range slices.Sorted(maps.Keys(f.Budgets)) {
		if err := cmp.Or(spec.ValidateName("budget", name), f.Budgets[name].Validate()); err != nil {
			return below(err, "budgets", name)
		}
	}
	for _, name := range f.Names() {
		q := f.Queues[name]
		err := cmp.Or(spec.ValidateName("queue", name), q.Validate(), below(f.joinBudget(q), "budget"), below(f.checkFeeds(q), "feeds"))
		if err == nil && q.Target != nil && !incomplete[part{targetOf: name}] {
			err = below(q.Target.check(q.Settings), "target")
		}
		if err != nil {
			return below(err, "queues", name)
		}
	}
	if err := f.checkCycles(); err != nil || incomplete[part{tokens: true}] {
		return err
	}
	return below(f.checkTokens(), "tokens")
}

func (q Queue) group() string { return cmp.Or(q.Group, spec.DefaultGroup) }

func (f *File) joinBudget(q Queue) error {
	if q.Budget == "" {
		return nil
	}
	budget, known := f.Budgets[q.Budget]
	if !known {
		return fmt.Errorf("there is no budget %q: add it under the top-level budgets", q.Budget)
	}
	if budget.Group = cmp.Or(budget.Group, q.group()); budget.Group != q.group() {
		return fmt.Errorf("budget %q is used in group %q and this queue is in group %q: put all its queues in one group", q.Budget, budget.Group, q.group())
	}
	f.Budgets[q.Budget] = budget
	return nil
}

func (f *File) checkFeeds(q Queue) error {
	switch next, known := f.Queues[q.Feeds]; {
	case q.Feeds == "":
		return nil
	case !known:
		return fmt.Errorf("there is no queue %q: add it under queues", q.Feeds)
	case next.group() != q.group():
		return fmt.Errorf("queue %q is in group %q and this one in group %q: put a whole pipeline in one group", q.Feeds, next.group(), q.group())
	}
	return nil
}

// checkCycles refuses a pipeline that feeds itself, since it would stop for good once full.
func (f *File) checkCycles() error {
	reachedFrom := map[string]string{}
	for _, start := range f.Names() {
		var chain []string
		name := start
		for ; name != "" && reachedFrom[name] == ""; name = f.Queues[name].Feeds {
			reachedFrom[name], chain = start, append(chain, name)
		}
		if reachedFrom[name] == start && len(chain) > 0 {
			cycle := strings.Join(append(chain[slices.Index(chain, name):], name), " -> ")
			return below(fmt.Errorf("%.300s is a cycle, which would block once full: remove one feeds", cycle), "queues", name, "feeds")
		}
	}
	return nil
}

func (f *File) checkTokens() error {
	names, owners := map[string]bool{}, map[string]string{}
	for i, token := range f.Tokens {
		err := token.Validate()
		switch owner, shared := owners[token.Secret]; {
		case err != nil:
		case names[token.Name]:
			err = below(fmt.Errorf("another token is named %.70q: rename one", token.Name), "name")
		case shared:
			err = below(fmt.Errorf("token %.70q has the same secret: give each its own", owner), "secret")
		}
		if err != nil {
			return below(err, strconv.Itoa(i))
		}
		names[token.Name], owners[token.Secret] = true, token.Name
	}
	return nil
}
