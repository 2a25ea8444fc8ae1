package e2e

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/queue/spec"
)

func TestAFullDiskIsNamedFailsReadinessAndLosesNothing(t *testing.T) {
	w := start(t, embedded, "rate: 100/s")
	w.weir("pause", "q")
	w.preload(20)
	ingress := w.fleet.Ingresses[0]
	w.check(ingress.FillDisk())

	w.eventually(func(ctx context.Context) error {
		reply, err := w.trial.Submit(ctx, w.door("q"))
		if reply.Status == http.StatusAccepted {
			t.Fatal("a job was accepted with nowhere to store it")
		}
		if err == nil && (reply.Reason != spec.StorageFull || reply.Header.Get("Retry-After") == "") {
			return fmt.Errorf("got %v with the headers %v", reply, reply.Header)
		}
		return err
	})
	w.awaitUnready(ingress)

	proctest.Kill(ingress)
	w.restart()
	w.weir("resume", "q")
	w.keepsItsPromises(withNoFault)
}
