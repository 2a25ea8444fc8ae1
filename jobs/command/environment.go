package command

import (
	"slices"
	"strconv"
	"strings"

	"github.com/weirq/weir/jobs"
)

// environment returns what every run of t starts with.
func (t Target) environment(parent []string) []string {
	env := slices.DeleteFunc(parent, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return isPrivate(name) || slices.Contains(t.Hide, name)
	})
	for name, value := range t.Env {
		env = append(env, name+"="+value)
	}
	return env
}

// isPrivate reports whether a variable may hold Weir's credentials, or could be taken for a fact of the job.
func isPrivate(name string) bool {
	return strings.HasPrefix(name, "WEIR_") && name != "WEIR_SERVER" ||
		strings.HasPrefix(name, "OTEL_") && strings.HasSuffix(name, "_HEADERS") ||
		name == "TRACEPARENT" || name == "TRACESTATE"
}

func withFacts(env []string, job jobs.Job) []string {
	env = append(slices.Clip(env),
		"WEIR_JOB_ID="+job.ID,
		"WEIR_QUEUE="+job.Queue,
		"WEIR_ATTEMPT="+strconv.Itoa(job.Attempt),
		"WEIR_KEY="+job.Key,
		"WEIR_CONTENT_TYPE="+job.ContentType)
	for _, h := range job.Headers {
		switch name := strings.ToUpper(strings.ReplaceAll(h.Name, "-", "_")); {
		case name == "TRACEPARENT", name == "TRACESTATE":
			env = append(env, name+"="+h.Value) // where OpenTelemetry looks for them
		case strings.HasPrefix(name, "CE_"):
			env = append(env, "WEIR_"+name+"="+h.Value)
		}
	}
	return env
}
