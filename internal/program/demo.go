package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirq/weir/internal/cli"
	"github.com/weirq/weir/internal/cli/screen"
	"github.com/weirq/weir/internal/demo"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/spec"
)

type demoCommand struct {
	Stay   bool   `env:"WEIR_STAY" help:"Keep running, with live traffic for the dashboard."`
	Listen string `env:"WEIR_LISTEN" placeholder:"HOST:PORT" help:"Address of the API and the dashboard. By default a free port, or 127.0.0.1:8080 with --stay."`

	Insecure bool `env:"WEIR_INSECURE" help:"Allow listening off loopback. The demo has no tokens."`
}

// Run is `weir serve` on a temporary directory, with the demo as its only user.
func (c *demoCommand) Run(ctx context.Context, streams *cli.IO) error {
	dir, err := os.MkdirTemp("", "weir-demo-")
	if err != nil {
		return fmt.Errorf("the demo needs a temporary directory; set TMPDIR to one that is writable: %w", err)
	}
	defer os.RemoveAll(dir)
	show, err := demo.New(streams.Out, demo.Options{Stay: c.Stay, Colour: hasColour(streams)})
	if err != nil {
		return err
	}
	defer show.Close()

	n := processFlags{Grace: spec.Duration(time.Second), LogLevel: "error"}.node("serve", queue.Ingress, streams.Err)
	n.file = show.Config()
	if n.deliveries, err = deliveriesOf(n.file); err != nil {
		return err
	}
	if n.open, err = (brokerAccess{}).embedded(dir, "", false, externalFlags{}); err != nil {
		return err
	}
	address := "127.0.0.1:0"
	if c.Stay {
		address = "127.0.0.1:8080"
	}
	if n.listener, err = (listenFlags{Insecure: c.Insecure}).listen(cmp.Or(c.Listen, address), false); err != nil {
		return err
	}

	// The node outlives the show, so that an interrupted show sees no errors from it.
	running, stopNode := context.WithCancel(context.WithoutCancel(ctx))
	showing, stopShow := context.WithCancel(ctx)
	var weir errgroup.Group
	weir.Go(func() error {
		defer stopShow()
		return n.run(running)
	})
	err = show.Run(showing, n.listener.url())
	stopNode()
	switch failure := weir.Wait(); {
	case failure != nil:
		return failure
	case ctx.Err() == nil:
		return err
	case c.Stay:
		return nil
	default:
		return errors.New("interrupted before the totals were checked")
	}
}

func hasColour(streams *cli.IO) bool {
	return screen.IsTerminal(streams.Out) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}
