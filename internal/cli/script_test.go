package cli_test

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/weirq/weir/internal/api"
	"github.com/weirq/weir/internal/auth"
	"github.com/weirq/weir/internal/program"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/queuetest"
	"github.com/weirq/weir/queue/spec"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"weir": func() {
		os.Exit(program.Weir(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}})
}

type clientKey struct{}

// TestScripts gives each script a broker and an API of its own, with an empty queue named sms.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:   "testdata",
		Setup: setUp,
		Cmds:  map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "work": work, "capture": capture},
	})
}

func setUp(env *testscript.Env) error {
	t := env.T().(testing.TB)
	client := queuetest.New(t)
	env.Values[clientKey{}] = client
	handler := api.New(api.Options{
		Client: client, Registry: prometheus.NewRegistry(), Logger: slog.New(slog.DiscardHandler),
		Tokens: []auth.Token{
			{Name: "operator", Secret: "operator-secret", Scopes: []auth.Scope{auth.Admin}},
			{Name: "shop", Secret: "shop-secret", Scopes: []auth.Scope{auth.Submit}},
		},
	})
	plain, secure := httptest.NewServer(handler), httptest.NewTLSServer(handler)
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	env.Setenv("WEIR_SERVER", plain.URL)
	env.Setenv("WEIR_TOKEN", "operator-secret")
	env.Setenv("SECURE_SERVER", secure.URL)
	env.Setenv("ESC", "\x1b")
	settings, err := spec.ParseSettings([]byte(`{"rate": "unlimited"}`))
	return errors.Join(err,
		client.Declare(t.Context(), "sms", settings),
		client.DeclareBudget(t.Context(), "gateway", spec.Budget{Concurrency: 5}),
		os.WriteFile(filepath.Join(env.WorkDir, "ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600),
	)
}

// exits CODE COMMAND... runs a command that must end with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// capture NAME sets a variable to the last command's output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

// work N [ERROR] takes N jobs from sms and prints them. With an error, they die of it.
func work(ts *testscript.TestScript, _ bool, args []string) {
	ctx, client := context.Background(), ts.Value(clientKey{}).(*queue.Client)
	left, err := strconv.Atoi(args[0])
	ts.Check(err)
	var outcome error
	if len(args) > 1 {
		outcome = jobs.Permanent(errors.New(args[1]))
	}
	for left > 0 {
		leased, err := client.Lease(ctx, "sms", left, time.Minute)
		ts.Check(err)
		if len(leased) == 0 {
			ts.Fatalf("%d jobs never came", left)
		}
		for _, job := range leased {
			fmt.Fprintf(ts.Stdout(), "[%s] %s %s\n", job.Key, job.ContentType, job.Payload)
			ts.Check(client.Settle(ctx, "sms", job.Lease, outcome))
		}
		left -= len(leased)
	}
}
