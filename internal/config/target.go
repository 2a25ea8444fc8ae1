package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/jobs/command"
	"github.com/weirq/weir/jobs/webhook"
	"github.com/weirq/weir/queue/spec"
)

// Target is where a worker delivers a queue's jobs: a URL or a command.
type Target struct {
	URL        string            `json:"url"`
	Exec       []string          `json:"exec"`
	Timeout    spec.Duration     `json:"timeout" weir:"positive"`
	Hold       jobs.Scope        `json:"hold"`
	Secret     secrets           `json:"secret"`
	Headers    map[string]string `json:"headers"`
	ThrottleOn []match           `json:"throttle_on"`
	DeadOn     []match           `json:"dead_on"`
	Env        map[string]string `json:"env"`
}

// Handler returns the handler that delivers to the named queue's target.
func (f *File) Handler(queue string) (jobs.Handler, error) {
	t := f.Queues[queue].Target
	if t.Exec == nil {
		return webhook.New(t.webhook())
	}
	return command.New(command.Target{Args: t.Exec, Timeout: time.Duration(t.Timeout), Env: t.Env, Hide: f.secretVariables})
}

// String names the target with nothing that could be a secret: no path, query, user or argument.
func (t *Target) String() string {
	if t.Exec != nil {
		return "exec " + t.Exec[0]
	}
	u, err := url.Parse(t.URL)
	if err != nil {
		return "an invalid URL"
	}
	return u.Scheme + "://" + u.Host
}

func (t *Target) webhook() webhook.Target {
	return webhook.Target{
		URL: t.URL, Timeout: time.Duration(t.Timeout), Secrets: t.Secret, Headers: t.Headers,
		ThrottleOn: matches(t.ThrottleOn), DeadOn: matches(t.DeadOn),
	}
}

func (t *Target) check(q spec.Settings) error {
	t.Hold = jobs.Scope(strings.ToLower(string(t.Hold)))
	switch {
	case (t.URL == "") == (t.Exec == nil):
		return errors.New("needs either url or exec, and not both")
	case t.Timeout < 0:
		return below(errors.New("must be above zero"), "timeout")
	case t.Hold.Validate() != nil:
		return below(t.Hold.Validate(), "hold")
	case t.Hold == jobs.ScopeBudget && q.Budget == "":
		return below(errors.New("this queue has no budget to hold: name one, or use key or queue"), "hold")
	case t.Exec != nil:
		return t.checkExec()
	case t.Secret != nil && len(t.Secret) == 0:
		return below(errors.New("is empty: give a secret, or remove the key to send unsigned"), "secret")
	case t.Env != nil:
		return below(errors.New("applies only to exec: remove it"), "env")
	}
	err := t.webhook().Validate()
	if setting, ok := errors.AsType[*webhook.SettingError](err); ok {
		return below(errors.New(setting.Problem), setting.Path...)
	}
	return err
}

func (t *Target) checkExec() error {
	onlyURL := errors.New("applies only to url: remove it")
	switch {
	case len(t.Exec) == 0 || t.Exec[0] == "":
		return below(errors.New("names no program: write [program, argument, ...]"), "exec")
	case t.Secret != nil:
		return below(onlyURL, "secret")
	case t.Headers != nil:
		return below(onlyURL, "headers")
	case t.ThrottleOn != nil:
		return below(onlyURL, "throttle_on")
	case t.DeadOn != nil:
		return below(onlyURL, "dead_on")
	}
	for _, name := range slices.Sorted(maps.Keys(t.Env)) {
		if name == "" || strings.Contains(name, "=") {
			return below(errors.New("is not the name of a variable: write NAME: value"), "env", name)
		}
	}
	return nil
}

// secrets is written as one secret, as several with spaces between, or as a list.
type secrets []string

func (s *secrets) UnmarshalJSON(data []byte) error {
	list := []string{""}
	if json.Unmarshal(data, &list[0]) != nil && json.Unmarshal(data, &list) != nil {
		return errors.New("expected a secret, or a list of them")
	}
	*s = append(secrets{}, strings.Fields(strings.Join(list, " "))...)
	return nil
}

// match is written as a status alone, or as {status: 400, body: text}.
type match webhook.Match

func (m *match) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return spec.Decode(data, (*webhook.Match)(m))
	}
	var err error
	if m.Status, err = strconv.Atoi(text); err != nil {
		return fmt.Errorf("%.40q is not a status: write one such as 410, or {status: 400, body: text}", text)
	}
	return nil
}

// matches keeps nil apart from empty: an empty dead_on replaces the default list.
func matches(written []match) []webhook.Match {
	if written == nil {
		return nil
	}
	list := make([]webhook.Match, len(written))
	for i, m := range written {
		list[i] = webhook.Match(m)
	}
	return list
}

// TargetAt returns the target that posts to address with every default.
func TargetAt(address string) (*Target, error) {
	t := &Target{URL: address}
	if problem, ok := errors.AsType[*spec.FieldError](t.check(spec.Settings{})); ok {
		return nil, errors.New(problem.Problem)
	}
	return t, nil
}
