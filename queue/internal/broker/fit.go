package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Reading many messages in one call came with NATS 2.11.
const minMajor, minMinor = 2, 11

// maxMessage is the default of NATS, within which Weir keeps every message.
const maxMessage = 1 << 20

func (c *Conn) checkFit(ctx context.Context, where string, o Options) error {
	if err := checkVersion(c.nats.ConnectedServerVersion()); err != nil {
		return fmt.Errorf("the broker at %s %w", where, err)
	}
	if most := c.nats.MaxPayload(); most < maxMessage {
		return fmt.Errorf("the broker at %s has a max_payload of %d bytes: raise it to 1MB or more", where, most)
	}
	if c.replicas > 1 && c.nats.ConnectedClusterName() == "" {
		return fmt.Errorf("the broker at %s is a single server and cannot hold %d replicas: use --replicas 1, or a cluster", where, c.replicas)
	}
	asking, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	// Any other error is a cluster that is still choosing its leader, which calls wait for.
	_, err := c.js.AccountInfo(asking)
	hasJetStream, _ := c.nats.ConnectedServerJetStream()
	if errors.Is(err, jetstream.ErrJetStreamNotEnabled) && !hasJetStream || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return fmt.Errorf("the broker at %s has no JetStream: start it with --jetstream, or enable JetStream for this account", where)
	}
	return checkSync(ctx, o)
}

func checkVersion(version string) error {
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || major < minMajor || major == minMajor && minor < minMinor {
		return fmt.Errorf("is NATS %.20q, which is too old: upgrade it to %d.%d or later", version, minMajor, minMinor)
	}
	return nil
}

func checkSync(ctx context.Context, o Options) error {
	if o.AllowUnsynced {
		return nil
	}
	if o.MonitorURL == "" {
		o.Logger.Warn("cannot read the broker's sync_interval: unless it is set to always, a power cut can lose accepted jobs; give --nats-monitor to have it checked")
		return nil
	}
	for monitor := range strings.SplitSeq(o.MonitorURL, ",") {
		always, err := syncsAlways(ctx, strings.TrimSpace(monitor))
		switch {
		case err != nil:
			// One node that is down must not keep a program from starting.
			o.Logger.Warn("cannot read the broker's sync_interval from its monitor: unless it is set to always, a power cut can lose accepted jobs", "error", err)
		case !always:
			return errors.New("the broker does not fsync before it acknowledges, so accepted jobs could be lost: set sync_interval: always in its jetstream block, or pass --allow-unsynced")
		}
	}
	return nil
}

func syncsAlways(ctx context.Context, monitor string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(monitor, "/")+"/varz", nil)
	if err != nil {
		return false, errors.New("the URL is not valid: write http://host:8222")
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	var varz struct {
		JetStream struct {
			Config *struct {
				SyncAlways bool `json:"sync_always"`
			} `json:"config"`
		} `json:"jetstream"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, maxMessage)).Decode(&varz) != nil || varz.JetStream.Config == nil {
		return false, errors.New("the reply is not that of a NATS monitor with JetStream")
	}
	return varz.JetStream.Config.SyncAlways, nil
}
