package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/weirq/weir/internal/cli/remote"
	"github.com/weirq/weir/internal/cli/screen"
	"github.com/weirq/weir/queue/spec"
)

// Confirmation guards a command that destroys jobs. It is exported so that kong can fill it.
type Confirmation struct {
	Yes bool `short:"y" help:"Do not ask first."`
}

// confirm asks a question that is worded from the queue's present state.
func (c Confirmation) confirm(ctx context.Context, std *IO, client *remote.Client, queue string, question func(spec.Stats) string) error {
	if c.Yes {
		return nil
	}
	if !screen.IsTerminal(std.In) {
		return usagef("this destroys jobs, and there is no terminal to ask at: add --yes")
	}
	q, err := remote.Call[spec.Queue](ctx, client, onQueue(http.MethodGet, queue))
	if err != nil {
		return err
	}
	fmt.Fprintf(std.Err, "%s This cannot be undone. [y/N] ", screen.Text(question(q.Stats)))
	answer, err := interruptibly(ctx, func() (string, error) {
		line, _ := bufio.NewReader(std.In).ReadString('\n') // the end of input is a no
		return strings.ToLower(strings.TrimSpace(line)), nil
	})
	if err == nil && answer != "y" && answer != "yes" {
		return errors.New("not confirmed, so nothing was changed")
	}
	return err
}

// interruptibly abandons read when ctx ends, since reading standard input cannot be cancelled.
func interruptibly[T any](ctx context.Context, read func() (T, error)) (zero T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return zero, remote.ErrInterrupted
	}
}
