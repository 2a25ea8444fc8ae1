package traffic

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirq/weir/loadtest/measure"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

func TestPatterns(t *testing.T) {
	for pattern, want := range map[Pattern]struct{ total, busiestSecond int }{
		Steady: {1000, 100},
		Burst:  {1000, 500},
		Spike:  {1900, 1000},
	} {
		var times measure.Timeline
		schedule := Schedule{Pattern: pattern, Rate: 100, For: 10 * time.Second}
		for at, ok := schedule.At(0); ok; at, ok = schedule.At(len(times)) {
			times = append(times, at)
		}
		if len(times) != want.total || times.Busiest(time.Second) != want.busiestSecond || !slices.IsSorted(times) {
			t.Errorf("%s: %d jobs, at most %d a second; want %+v, in order", pattern, len(times), times.Busiest(time.Second), want)
		}
	}
}

func deliver(trial *Trial, payload []byte) {
	req := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(payload))
	req.Header.Set("Content-Type", contentType)
	trial.ServeHTTP(httptest.NewRecorder(), req)
}

// serve stands in for an ingress. It gives handle each submit's number and payload.
func serve(t *testing.T, handle func(n int, payload []byte) (status int)) []Door {
	var count atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		payload, _ := io.ReadAll(r.Body)
		w.WriteHeader(handle(int(count.Add(1)-1), payload))
	}))
	t.Cleanup(server.Close)
	return Doors([]string{server.URL}, "q", "")
}

func TestEveryWayOfBreakingAPromiseIsReported(t *testing.T) {
	trial := NewTrial(100)
	doors := serve(t, func(n int, payload []byte) int {
		switch n {
		case 0: // repeated
			deliver(trial, payload)
			deliver(trial, payload)
		case 1: // altered, and so lost
			deliver(trial, bytes.Replace(payload, []byte("xx"), []byte("xy"), 1))
		case 2: // refused, and delivered
			deliver(trial, payload)
			return http.StatusTooManyRequests
		case 3: // in doubt, and delivered, which is allowed
			deliver(trial, payload)
			return http.StatusServiceUnavailable
		case 4: // lost
			deliver(trial, []byte("another trial's job"))
		}
		return http.StatusAccepted
	})
	trial.Send(t.Context(), doors, Schedule{Pattern: Burst, Rate: 5, For: time.Second}, 1)

	q := spec.Queue{Settings: spec.Settings{Rate: shaper.PerHour(1), Capacity: 1, Concurrency: 1}.WithDefaults()}
	want := []string{
		"2 accepted jobs never arrived",
		"1 refused jobs arrived",
		"1 deliveries differ from what was sent",
		"the queue held 1 jobs more than its capacity",
		"a window held 2 jobs more than the rate allows",
		"1 deliveries were repeats, though nothing failed",
	}
	tally := trial.Tally()
	if diff := cmp.Diff(want, tally.Broken(q, trial.Timeline(), false)); diff != "" {
		t.Error(diff)
	}
	if tally.Offered != 5 || tally.Unknown != 1 || tally.Foreign != 1 {
		t.Errorf("got %+v, want 5 offered, 1 unknown and 1 foreign", tally)
	}
}

func TestLatencyCountsFromTheScheduleNotFromTheSend(t *testing.T) {
	const stall = 200 * time.Millisecond
	trial := NewTrial(0)
	doors := serve(t, func(n int, _ []byte) int {
		if n == 0 {
			time.Sleep(stall)
		}
		return http.StatusAccepted
	})
	trial.Send(t.Context(), doors, Schedule{Pattern: Burst, Rate: 10, For: time.Second}, 1)
	if got := trial.Tally().AnswerLatency; got.P50 < float64(stall.Milliseconds()) {
		t.Errorf("nine jobs waited behind a stall of %v, yet the latency is %v", stall, got)
	}
}

func FuzzDelivery(f *testing.F) {
	f.Add(`0,"padding":"x"}`)
	f.Add(`-1,`)
	f.Add(`9223372036854775807,`)
	f.Fuzz(func(t *testing.T, rest string) {
		trial := NewTrial(0)
		body := []byte(trial.prefix + rest)
		sent := trial.payload(trial.number(0))
		deliver(trial, body)
		if tally := trial.Tally(); (tally.Delivered == 1) != bytes.Equal(body, sent) || tally.Delivered+tally.Altered != 1 {
			t.Errorf("%q gave %+v", body, tally)
		}
	})
}
