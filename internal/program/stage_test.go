//go:build unix

package program_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/spec"
)

// stage runs the real programs for one test, and calls them as a user would.
type stage struct {
	*testing.T
	lab    *proctest.Lab
	client *http.Client
	token  string
}

func newStage(t *testing.T) *stage {
	t.Parallel()
	return &stage{T: t, lab: proctest.New(t), client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
}

func (s *stage) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *stage) file(name, content string) string {
	path, err := s.lab.WriteFile(name, content)
	s.must(err)
	return path
}

// launch starts a program on an HTTP port of its own.
func (s *stage) launch(program proctest.Program, env []string, args ...string) *proctest.Process {
	s.Helper()
	address := s.lab.Addr()
	p := s.lab.Add(proctest.Command{Program: program, Args: args, Env: append(env, "WEIR_LISTEN="+address), URL: "http://" + address})
	s.must(p.Launch())
	return p
}

// start also waits until it is ready.
func (s *stage) start(program proctest.Program, env []string, args ...string) *proctest.Process {
	s.Helper()
	p := s.launch(program, env, args...)
	s.must(p.WaitLog(s.Context(), "msg=ready"))
	return p
}

// call takes headers as names and values in turn.
func (s *stage) call(method, url, payload string, headers ...string) (status int, reply string) {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Context(), method, url, strings.NewReader(payload))
	s.must(err)
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.client.Do(request)
	s.must(err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	s.must(err)
	return response.StatusCode, string(data)
}

// expect gets url, whose reply must have the status and hold the text.
func (s *stage) expect(url string, status int, text string) {
	s.Helper()
	if got, reply := s.call(http.MethodGet, url, ""); got != status || !strings.Contains(reply, text) {
		s.Errorf("%s: got %d %.300s\nwant %d with %s", url, got, reply, status, text)
	}
}

func (s *stage) submit(p *proctest.Process, queue, payload string, headers ...string) (id string) {
	s.Helper()
	var accepted struct{ ID string }
	status, reply := s.call(http.MethodPost, p.URL+"/v1/queues/"+queue+"/jobs", payload, headers...)
	if status != http.StatusAccepted || json.Unmarshal([]byte(reply), &accepted) != nil {
		s.Fatalf("submitting: got %d %s", status, reply)
	}
	return accepted.ID
}

// await reads url until its JSON satisfies wanted.
func await[T any](s *stage, url string, wanted func(T) bool) (value T) {
	s.Helper()
	s.must(proctest.Eventually(s.Context(), func() error {
		status, reply := s.call(http.MethodGet, url, "")
		if status != http.StatusOK || json.Unmarshal([]byte(reply), &value) != nil || !wanted(value) {
			return fmt.Errorf("%s says %d %s", url, status, reply)
		}
		return nil
	}))
	return value
}

func (s *stage) awaitState(p *proctest.Process, queue, id string, state jobs.State) {
	s.Helper()
	await(s, p.URL+"/v1/queues/"+queue+"/jobs/"+id, func(job spec.Status) bool { return job.State == state })
}

// request is one that a receiver got.
type request struct {
	header http.Header
	body   string
}

// receiver records each request, and then lets answer reply if it is not nil.
func (s *stage) receiver(answer func(http.ResponseWriter, *http.Request)) (url string, got chan request) {
	got = make(chan request, 1000)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		got <- request{r.Header, string(data)}
		if answer != nil {
			answer(w, r)
		}
	}))
	s.Cleanup(func() {
		proctest.Kill(s.lab.Processes()...) // Close waits for their requests.
		server.Close()
	})
	return server.URL, got
}

func (s *stage) next(got chan request) request {
	s.Helper()
	select {
	case r := <-got:
		return r
	case <-time.After(proctest.Patience):
		s.Fatal("no request came")
		return request{}
	}
}
