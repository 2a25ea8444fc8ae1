package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/weirq/weir/internal/auth"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

var everything = Needs{Targets: true, Tokens: true}

func variables(name string) string {
	return map[string]string{
		"SMS_KEY": "hunter2", "SIGNING_SECRET": "whsec_bmV3 whsec_b2xk", "SHOP_TOKEN": "12345",
		"SIZE": "42", "TRICK": "a, b: ${SIZE} #]", "BIG": strings.Repeat("x", 1<<16),
	}[name]
}

func noVariables(string) string { return "" }

func whole(t testing.TB) string {
	data, err := os.ReadFile("testdata/whole.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestAWholeFileHoweverItWasSaved(t *testing.T) {
	patient := spec.Retry{Attempts: 5, Backoff: spec.Duration(2 * time.Second)}
	want := &File{
		Budgets: map[string]spec.Budget{"provider": {Rate: shaper.PerSecond(200), Quotas: []shaper.Rate{{Count: 50000, Per: 24 * time.Hour}}, Group: "texts"}},
		Queues: map[string]Queue{
			"sms": {
				Settings: spec.Settings{
					Rate: shaper.PerSecond(100), Capacity: 20000, MaxBytes: 64 << 20, Budget: "provider", Group: "texts",
					PerKey: &spec.PerKey{
						Rate:      shaper.PerSecond(1),
						Overrides: map[string]spec.KeyLimits{"007": {Rate: shaper.PerSecond(2.5)}, "Zoë": {Concurrency: 2}},
					},
					Admit: []spec.Admit{
						{Algorithm: shaper.TokenBucket, Rate: shaper.PerSecond(1000), Burst: 5000, MaxWait: spec.Duration(100 * time.Millisecond)},
						{Algorithm: shaper.Sample, Percent: new(12.5)},
					},
				},
				Target: &Target{
					URL: "http://127.0.0.1:9000/send?key=hunter2", Timeout: spec.Duration(10 * time.Second), Hold: jobs.ScopeBudget,
					Secret: secrets{"whsec_bmV3", "whsec_b2xk"}, Headers: map[string]string{"X-Version": "2.10"},
					ThrottleOn: []match{{Status: 400, Body: "Throttling"}}, DeadOn: []match{{Status: 410}},
				},
			},
			"resize": {
				Settings: spec.Settings{Rate: shaper.PerSecond(5), Retry: patient, Feeds: "upload"},
				Target:   &Target{Exec: []string{"echo", "007", "true", "~", "${WEIR_KEY}"}},
			},
			"upload": {Settings: spec.Settings{Rate: shaper.PerSecond(10), Retry: patient}},
		},
		Tokens:          []auth.Token{{Name: "shop", Secret: "12345", Scopes: []auth.Scope{auth.Submit}, Queues: []string{"sms"}}},
		secretVariables: []string{"SMS_KEY", "SIGNING_SECRET", "SHOP_TOKEN"},
	}
	clean := whole(t)
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		return text
	}
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "tabs": strings.ReplaceAll(clean, "  ", "\t"),
		"markers":     "---\n" + clean + "---\n",
		"letter case": strings.NewReplacer("\nqueues:", "\nQueues:", "capacity:", "Capacity:", "url:", "URL:", "hold: budget", "hold: Budget").Replace(clean),
		"quoted":      strings.NewReplacer("20_000", `"20000"`, "12.5", "'12.5'", "[410]", `["410"]`).Replace(clean),
	} {
		got, err := parse([]byte(text), everything, variables)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(want, got, cmp.AllowUnexported(File{})); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAVariableMustBeSetOnlyWhereItIsNeeded(t *testing.T) {
	for needs, want := range map[Needs]string{{Targets: true}: "line 21: queues.sms.target.url: ${SMS_KEY} is unset", {Tokens: true}: "line 37: tokens.0.secret: ${SHOP_TOKEN} is unset"} {
		if _, err := parse([]byte(whole(t)), needs, noVariables); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", needs, err, want)
		}
	}
	file, err := parse([]byte(whole(t)), Needs{}, noVariables)
	if err != nil || file.Tokens != nil || file.Queues["sms"].Target != nil || file.Queues["sms"].Capacity != 20000 {
		t.Errorf("got %+v, %v", file, err)
	}
	for _, target := range []string{`{exec: ["${A}"]}`, `{url: "http://h", secret: ["${A}"], dead_on: ["${A}"]}`, `"${A}"`} {
		if _, err := parse([]byte("queues: {a: {rate: 1/s, target: "+target+"}}"), Needs{Tokens: true}, noVariables); err != nil {
			t.Errorf("%s: %v", target, err)
		}
	}
	_, err = parse([]byte(`queues: {a: {rate: 1/s, target: {url: "${A}", secert: x}}}`), Needs{}, noVariables)
	if err == nil || !strings.Contains(err.Error(), "unknown key") {
		t.Errorf("a misspelt key in a part that is not needed: %v", err)
	}
}

func TestVariablesAreValuesNotYAML(t *testing.T) {
	file, err := parse([]byte(`queues: {a: {rate: "${RATE:-3/s}", capacity: "${SIZE}", target: {exec: [x, "${TRICK}", "$5 $$", "${NONE:-}"]}}}`), everything, variables)
	if err != nil {
		t.Fatal(err)
	}
	if q := file.Queues["a"]; q.Rate != shaper.PerSecond(3) || q.Capacity != 42 || !cmp.Equal(q.Target.Exec, []string{"x", "a, b: ${SIZE} #]", "$5 $$", ""}) {
		t.Errorf("got %+v with %q", q, q.Target.Exec)
	}
}

func TestAnEmptyDeadOnReplacesTheDefault(t *testing.T) {
	file, err := parse([]byte(`queues: {a: {rate: 1/s, target: {url: "http://h", dead_on: []}}}`), everything, variables)
	if err != nil || file.Queues["a"].Target.webhook().DeadOn == nil {
		t.Errorf("got %+v, %v", file, err)
	}
}

// inQueue and inTarget put their argument on lines 4 and 6.
func inQueue(line string) string { return "queues:\n  a:\n    rate: 1/s\n    " + line + "\n" }
func inTarget(line string) string {
	return inQueue("target:\n      url: http://h/?hunter2\n      " + line)
}

var badFiles = []struct{ text, want string }{
	{"", "holds no settings"},
	{"# nothing\n", "holds no settings"},
	{"- a\n", "line 1: expected keys and values"},
	{"queus: {}", `line 1: queus: unknown key; did you mean "queues"?`},
	{"queues: {}\n---\ntokens: []", "a second document"},
	{"queues:\n  a: {}\n", "line 2: queues.a.rate: is required"},
	{"queues:\n  a:\n", "line 2: queues.a.rate: is required"},
	{"queues:\n  a:\n    rate: 100\n", "line 3: queues.a.rate: "},
	{"queues:\n  a.b: {rate: 1/s}\n", "line 2: queues.a.b: queue name"},
	{"queues:\n  \"\\e[2J\": {rate: 1/s}\n", `line 2: queues."\x1b[2J": queue name`},
	{"queues:\n  caf\xe9: {rate: 1/s}\n", "save it as UTF-8"},
	{"queues:\n\u00a0\u00a0a: {rate: 1/s}\n", "line 2: this line holds a no-break space"},
	{"queues:\n  a:\n    rate: 1/s\n   burst: 2\n", "line 4: not valid YAML"},
	{inQueue("capcity: 5"), `line 4: queues.a.capcity: unknown key; did you mean "capacity"?`},
	{inQueue("rate: 2/s"), "line 4: rate: duplicate key, already given on line 3"},
	{inQueue("Rate: 2/s"), "given twice"},
	{inQueue("capacity: 0"), "line 4: queues.a.capacity: must be above zero"},
	{inQueue("capacity: -1"), "line 4: queues.a.capacity: -1 is out of range"},
	{inQueue("capacity: 1,000"), "line 4: queues.a.capacity: expected a whole number"},
	{inQueue("capacity: 1.000"), "line 4: queues.a.capacity: expected a whole number"},
	{inQueue("capacity: 010"), "line 4: queues.a.capacity: expected a whole number"},
	{inQueue("lease: 30"), `line 4: queues.a.lease: "30" is not a duration`},
	{inQueue("Lease: 1ms"), "line 4: queues.a.lease: 1ms is out of range"},
	{inQueue("capacity: ${UNSET}"), "line 4: queues.a.capacity: ${UNSET} is unset or empty"},
	{inQueue("budget: ${A-B}"), "line 4: queues.a.budget: ${ starts a variable"},
	{inQueue("target: {url: ${URL}}"), `write a variable in quotes`},
	{inQueue("budget: !secret name"), "line 4: queues.a.budget: YAML tags are not supported"},
	{inQueue("admit:\n    - {algorithm: sample, percent: 1}\n    - {algorithm: sample}"), "line 6: queues.a.admit.1.percent: is required"},
	{inQueue("budget: b"), `line 4: queues.a.budget: there is no budget "b"`},
	{inQueue("feeds: b"), `line 4: queues.a.feeds: there is no queue "b"`},
	{inQueue("feeds: a"), "line 4: queues.a.feeds: a -> a is a cycle"},
	{inQueue("feeds: b\n  b: {rate: 1/s, feeds: c}\n  c: {rate: 1/s, feeds: b}"), "line 5: queues.b.feeds: b -> c -> b is a cycle"},
	{inQueue("feeds: b\n  b: {rate: 1/s, group: g}"), "line 4: queues.a.feeds: queue \"b\" is in group \"g\""},
	{inQueue("budget: x\n  b: {rate: 1/s, group: g, budget: x}\nbudgets: {x: {}}"), "line 5: queues.b.budget: budget \"x\" is used in group \"default\""},
	{"budgets:\n  x:\n    concurrency: -2", "line 3: budgets.x.concurrency: "},
	{inQueue("target: {}"), "line 4: queues.a.target: needs either url or exec"},
	{inQueue("target: {url: 'localhost:9000/?hunter2'}"), "line 4: queues.a.target.url: is not an http or https address"},
	{inQueue("target: {url: 'http://h:99999'}"), "port out of range"},
	{inQueue("target: {exec: echo hi}"), "line 4: queues.a.target.exec: expected a list"},
	{inQueue("target: {exec: []}"), "names no program"},
	{inQueue("target: {exec: [x], secret: whsec_YQ}"), "target.secret: applies only to url"},
	{inQueue("target: {exec: [x], env: {A=B: c}}"), "is not the name of a variable"},
	{inTarget("exec: [x]"), "and not both"},
	{inTarget("env: {A: b}"), "line 6: queues.a.target.env: applies only to exec"},
	{inTarget("timeout: -1s"), "line 6: queues.a.target.timeout: must be above zero"},
	{inTarget("hold: all"), "line 6: queues.a.target.hold: "},
	{inTarget("hold: budget"), "no budget to hold"},
	{inTarget("secret: hunter2!"), "line 6: queues.a.target.secret: is not whsec_"},
	{inTarget(`secret: ""`), "line 6: queues.a.target.secret: is empty"},
	{inTarget("secret: “whsec_hunter2”"), "curly quotes"},
	{inTarget(`headers: {A: "hunter2\n"}`), "line 6: queues.a.target.headers.A: holds a line break"},
	{inTarget("headers: {Content-Length: 1}"), "is set by Weir"},
	{inTarget("headers: {a: 1, A: 2}"), "given twice"},
	{inTarget("throttle_on: [{}]"), "line 6: queues.a.target.throttle_on.0: would match every reply"},
	{inTarget("throttle_on: [{stauts: 400}]"), `throttle_on.0.stauts: unknown key; did you mean "status"?`},
	{inTarget("dead_on: [4xx]"), `"4xx" is not a status`},
	{inTarget("dead_on: [42]"), "status 42 is out of range"},
	{"tokens:\n- {name: a, secret: hunter2, scopes: [root]}", "line 2: tokens.0.scopes.0: "},
	{"tokens:\n- {name: a, secret: hunter2, scopes: [read]}\n- {name: b, secret: hunter2, scopes: [read]}", "line 3: tokens.1.secret: token \"a\" has the same secret"},
	{"tokens:\n- {name: a, secret: x, scopes: [read]}\n- {name: a, secret: y, scopes: [read]}", "line 3: tokens.1.name: another token"},
	{"x-a: &a\n  burst: -1\n" + inQueue("<<: *a"), "line 2: queues.a.burst: "},
	{inQueue("<<: 5"), "<< merges keys and values"},
}

func TestAnErrorNamesTheLineAndTheCauseAndNoSecret(t *testing.T) {
	for _, bad := range badFiles {
		_, err := parse([]byte(bad.text), everything, variables)
		if err == nil || !strings.Contains(err.Error(), bad.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q:\n got %v\nwant %s", bad.text, err, bad.want)
		}
	}
}

func TestLimits(t *testing.T) {
	multiply := func(first, layer string) string {
		text := "x-0: &a0 " + first + "\n"
		for i := 1; i <= 12; i++ {
			text += fmt.Sprintf("x-%d: &a%[1]d "+layer+"\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
		}
		return text + "queues: *a12\n"
	}
	for name, test := range map[string]struct{ text, want string }{
		"nesting":            {"queues: " + strings.Repeat("[", 100_000), "less deeply"},
		"aliases":            {multiply("x", "[%s]"), "passes the limit"},
		"aliases of text":    {multiply(strings.Repeat("x", 1<<20), "[%s]"), "passes the limit"},
		"merges":             {multiply("{}", "{<<: [%s]}"), "passes the limit"},
		"an alias in itself": {"queues: &a {q: *a}", "passes the limit"},
		"a merge of itself":  {"queues: &a {<<: *a}", "passes the limit"},
		"variables":          {"queues: " + strings.Repeat("${BIG}", 1000), "more than 16 MiB"},
	} {
		if _, err := parse([]byte(test.text), everything, variables); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %.300v, want %s", name, err, test.want)
		}
	}
	path := filepath.Join(t.TempDir(), "weir.yaml")
	if _, err := Load(path, everything); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("a missing file: %v", err)
	}
	if err := os.WriteFile(path, make([]byte, maxFileSize+1), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(path, everything); err == nil || !strings.Contains(err.Error(), "4 MiB") {
		t.Errorf("a large file: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(whole(f))
	for _, bad := range badFiles {
		f.Add(bad.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parse([]byte(text), everything, variables)
		if err != nil {
			if strings.Contains(err.Error(), "not valid JSON") || strings.ContainsAny(err.Error(), "\x1b\n") {
				t.Errorf("unfit for a user: %q", err)
			}
			return
		}
		for name, q := range file.Queues {
			if err := q.Validate(); err != nil {
				t.Errorf("accepted %s: %v", name, err)
			}
		}
	})
}
