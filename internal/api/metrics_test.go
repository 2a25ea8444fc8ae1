package api_test

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
)

// metrics returns each series by its name and labels, as they are written.
func (in *ingress) metrics() map[string]float64 {
	in.t.Helper()
	values := map[string]float64{}
	for line := range strings.Lines(string(in.call("GET", "/metrics", "").is(200).content)) {
		if series, text, _ := strings.Cut(strings.TrimSpace(line), " "); series != "#" {
			value, err := strconv.ParseFloat(text, 64)
			must(in.t, err)
			values[series] = value
		}
	}
	return values
}

func TestMetricsCountWhatHappened(t *testing.T) {
	t.Parallel()
	in := start(t, `{"rate": "1000/s", "capacity": 4, "lease": "10m", "tolerance": "1s"}`)
	in.submit("1", "Idempotency-Key: a")
	in.submit("1", "Idempotency-Key: a")
	in.batch(207, strings.Repeat(oneLine, 5)+"nonsense")
	in.call("POST", sms+"/jobs", "", "Weir-Cost: none").is(422)
	in.call("GET", sms, "", "Host: other.test").is(403)
	taken := in.take(3)
	in.settle(taken[0], "done", "").is(204)
	in.settle(taken[1], "fail", `{"permanent": true}`).is(204)
	in.call("POST", sms+"/pause", "").is(200)

	got := in.metrics()
	for series, want := range map[string]float64{
		`weir_jobs_offered_total{queue="sms"}`:                    9,
		`weir_jobs_accepted_total{queue="sms"}`:                   5,
		`weir_jobs_refused_total{queue="sms",reason="capacity"}`:  2,
		`weir_jobs_refused_total{queue="sms",reason="malformed"}`: 1,
		`weir_jobs_refused_total{queue="sms",reason="invalid"}`:   1,
		`weir_http_denied_total{reason="forbidden"}`:              1,
		`weir_queue_stats_up`:                                     1,
		`weir_queue_accepted_total{queue="sms"}`:                  4,
		`weir_queue_repeated_total{queue="sms"}`:                  1,
		`weir_queue_refused_total{queue="sms",reason="capacity"}`: 2,
		`weir_queue_outcomes_total{outcome="done",queue="sms"}`:   1,
		`weir_queue_outcomes_total{outcome="dead",queue="sms"}`:   1,
		`weir_queue_depth{queue="sms",state="waiting"}`:           1,
		`weir_queue_depth{queue="sms",state="running"}`:           1,
		`weir_queue_dead{queue="sms"}`:                            1,
		`weir_queue_capacity{queue="sms"}`:                        4,
		`weir_queue_rate{queue="sms"}`:                            1000,
		`weir_queue_paused{queue="sms"}`:                          1,
		`weir_queue_limited_by{limit="paused",queue="sms"}`:       1,
	} {
		same(t, series, got[series], want)
	}
	problems, err := promlint.New(bytes.NewReader(in.call("GET", "/metrics", "").content)).Lint()
	must(t, err)
	same(t, "lint", problems, nil)
}

func TestCallersCannotAddSeries(t *testing.T) {
	t.Parallel()
	in := start(t, plain)
	for i := range 10 {
		in.call("POST", fmt.Sprintf("/v1/queues/madeup%d/jobs", i), "").is(404)
		in.call("POST", fmt.Sprintf("/v1/queues/madeup%d/batch", i), "nonsense").is(400)
		in.submit("", fmt.Sprint("Weir-Key: madeup", i))
	}
	same(t, "refusals", in.metrics()[`weir_jobs_refused_total{queue="",reason="unknown_queue"}`], 10)
	must(t, in.client.Delete(t.Context(), "sms", true))
	for series := range in.metrics() {
		if strings.Contains(series, "madeup") || strings.Contains(series, "sms") {
			t.Errorf("%s is of no queue that exists", series)
		}
	}
}
