package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// subject is one of the things that are compared: limits, a queue, or a queue behind limits.
type subject struct {
	name string
	door []shaper.Spec
	// queue has its defaults filled in. It is nil if calls go straight to the server.
	queue  *spec.Settings
	budget spec.Budget
	// leftOut names the settings that a run cannot take into account.
	leftOut []string
}

const queueWord = "queue"

// plus joins stacked limits. The one in 1e+06 does not.
var plus = regexp.MustCompile(`\+\s*([a-z])`)

// UnmarshalText reads limits as [shaper.Spec.String] writes them, joined by "+".
func (s *subject) UnmarshalText(text []byte) error {
	var names []string
	for part := range strings.SplitSeq(plus.ReplaceAllString(strings.ToLower(string(text)), "\x00$1"), "\x00") {
		name, err := s.add(part)
		if err != nil {
			return fmt.Errorf("%.80q: %w", text, err)
		}
		names = append(names, name)
	}
	s.name = strings.Join(names, " + ")
	return nil
}

// setting is a name and a value. The first after the algorithm may go unnamed.
type setting struct{ name, value string }

var (
	kindSyntax    = regexp.MustCompile(`^\s*([a-z]+(?:[-_ ](?:bucket|window))?)\b`)
	settingSyntax = regexp.MustCompile(`\b(rate|burst|max[-_]wait|limit|percent|capacity|concurrency|quotas?)\b`)
	straySyntax   = regexp.MustCompile(`,\s*([a-z][a-z_-]*)`)
	joiners       = strings.NewReplacer("-", "_", " ", "_")
)

func splitSettings(text string) []setting {
	var settings []setting
	name, from := "", 0
	for _, next := range append(settingSyntax.FindAllStringIndex(text, -1), []int{len(text), len(text)}) {
		if value := strings.Trim(text[from:next[0]], " \t,:="); name != "" || value != "" {
			settings = append(settings, setting{name, value})
		}
		name, from = joiners.Replace(text[next[0]:next[1]]), next[1]
	}
	return settings
}

func (s *subject) add(text string) (name string, err error) {
	head := kindSyntax.FindStringSubmatch(text)
	if head == nil {
		return "", errors.New("start with an algorithm or the word queue, as in 'token_bucket 10/s, burst 100'")
	}
	if s.queue != nil {
		return "", errors.New("a queue comes last: put the limits at its door before it")
	}
	kind, settings := joiners.Replace(head[1]), splitSettings(text[len(head[0]):])
	for _, set := range settings {
		if word := straySyntax.FindStringSubmatch(set.value); word != nil {
			return "", fmt.Errorf("%q is no setting: `weir simulate --help` lists them", word[1])
		}
	}
	if kind == queueWord {
		return s.addQueue(settings)
	}
	limit, err := parseLimit(shaper.Algorithm(kind), settings)
	s.door = append(s.door, limit)
	return limit.String(), err
}

func parseLimit(algorithm shaper.Algorithm, settings []setting) (limit shaper.Spec, err error) {
	limit.Algorithm = algorithm
	unnamed := cmp.Or(map[shaper.Algorithm]string{shaper.Concurrency: "limit", shaper.Sample: "percent"}[algorithm], "rate")
	if algorithm == shaper.Sample && len(settings) == 0 {
		return limit, errors.New("percent is required, as in 'sample 10%'")
	}
	for _, set := range settings {
		switch set.name = cmp.Or(set.name, unnamed); set.name {
		case "rate":
			limit.Rate, err = shaper.ParseRate(set.value)
		case "burst":
			limit.Burst, err = set.count()
		case "limit":
			limit.Limit, err = set.count()
		case "max_wait":
			limit.MaxWait, err = time.ParseDuration(set.value)
		case "percent":
			if limit.Percent, err = strconv.ParseFloat(strings.TrimRight(set.value, " %"), 64); err != nil {
				err = fmt.Errorf("percent %.40q is not a number: use 0 to 100", set.value)
			}
		default:
			err = fmt.Errorf("%s is a setting of a queue, as in 'queue 10/s, %[1]s %s'", set.name, set.value)
		}
		if err != nil {
			return limit, err
		}
	}
	return limit, limit.Validate()
}

func (s *subject) addQueue(settings []setting) (name string, err error) {
	var q spec.Settings
	var rest string
	for _, set := range settings {
		switch set.name {
		case "", "rate":
			if q.Rate, err = shaper.ParseRate(set.value); err == nil {
				continue
			}
		case "burst":
			q.Burst, err = set.count()
		case "capacity":
			q.Capacity, err = set.count()
		case "concurrency":
			q.Concurrency, err = set.count()
		case "quota", "quotas":
			var quota shaper.Rate
			quota, err = shaper.ParseRate(set.value)
			q.Quotas, set.value = append(q.Quotas, quota), quota.String()
		default:
			err = fmt.Errorf("a queue does not use %s: remove it (it takes rate, burst, capacity, concurrency, quota)", set.name)
		}
		if err != nil {
			return "", err
		}
		rest += ", " + set.name + " " + set.value
	}
	s.queue = new(q.WithDefaults())
	return fmt.Sprintf("%s %v%s", queueWord, q.Rate, rest), q.Validate()
}

func (s setting) count() (int64, error) {
	n, err := strconv.ParseInt(s.value, 10, 64)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%s %.40q is not a count: use a whole number from 1, with no separators", s.name, s.value)
	}
	return n, nil
}

// configured describes a queue of a config file.
func configured(name string, settings spec.Settings, budget spec.Budget) subject {
	s := subject{name: queueWord + " " + name, queue: new(settings.WithDefaults()), budget: budget}
	for _, admit := range settings.Admit {
		s.door = append(s.door, admit.Spec())
	}
	for what, isSet := range map[string]bool{
		"per_key":                       settings.PerKey != nil || budget.PerKey != nil,
		"ramp_up":                       settings.RampUp > 0,
		"adaptive":                      settings.Adaptive != nil,
		"feeds":                         settings.Feeds != "",
		"max_bytes":                     settings.MaxBytes != 0,
		"other queues of its budget":    settings.Budget != "",
		"keys (admit sees them as one)": slices.ContainsFunc(settings.Admit, func(a spec.Admit) bool { return a.Per == "key" }),
	} {
		if isSet {
			s.leftOut = append(s.leftOut, what)
		}
	}
	slices.Sort(s.leftOut)
	return s
}
