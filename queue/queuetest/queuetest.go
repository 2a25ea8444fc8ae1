// Package queuetest gives a test a real, embedded broker of its own.
package queuetest

import (
	"log/slog"
	"testing"

	"github.com/weirq/weir/queue"
)

// New returns a client that is closed when the test ends. Other clients can connect to its URL, on loopback.
func New(t testing.TB) *queue.Client {
	t.Helper()
	logger := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	client, err := queue.Embed(t.Context(), t.TempDir(), queue.Options{Listen: "127.0.0.1:0", Logger: logger})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}
