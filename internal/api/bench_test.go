package api_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weirq/weir/internal/api"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/queuetest"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// statusWriter keeps nothing of an answer but its status.
type statusWriter struct {
	header http.Header
	status int
}

func (w *statusWriter) Header() http.Header              { return w.header }
func (w *statusWriter) WriteHeader(status int)           { w.status = status }
func (w *statusWriter) Write(p []byte) (int, error)      { return len(p), nil }
func (w *statusWriter) SetWriteDeadline(time.Time) error { return nil }

// BenchmarkHandler covers everything from routing to the disk, and leaves out net/http's own work on a connection.
func BenchmarkHandler(b *testing.B) {
	job := `"` + strings.Repeat("x", 254) + `"`
	for _, c := range []struct {
		name, path, content string
		capacity            int64
		status              int
	}{
		{"submit", "/jobs", job, 1e8, 202},
		{"refusal", "/jobs", job, 1, 429},
		{"batch of 1000", "/batch", strings.Repeat(`{"payload":`+job+"}\n", 1000), 1e8, 200},
	} {
		b.Run(c.name, func(b *testing.B) {
			client := queuetest.New(b)
			must(b, client.Declare(b.Context(), "sms", spec.Settings{Rate: shaper.PerSecond(1), Capacity: c.capacity, MaxBytes: 8 << 30}))
			_, err := client.Submit(b.Context(), "sms", jobs.Request{})
			must(b, err)
			server := api.New(api.Options{Client: client, Loopback: true})
			b.ReportAllocs()
			b.SetParallelism(max(1, 32<<10/len(c.content)))
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				content, w := strings.NewReader(c.content), &statusWriter{header: http.Header{}}
				r := httptest.NewRequest("POST", "http://127.0.0.1:8080"+sms+c.path, content)
				r.Header.Set("Content-Type", "application/json")
				for pb.Next() {
					content.Reset(c.content)
					if server.ServeHTTP(w, r); w.status != c.status {
						b.Errorf("got %d, want %d", w.status, c.status)
						return
					}
				}
			})
		})
	}
}
