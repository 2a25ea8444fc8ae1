package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/loadtest/traffic"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// maxJobs bounds a run, since every job is remembered until the report.
const maxJobs = 50_000_000

// labFlags are common to the commands that start processes.
type labFlags struct {
	Size int    `default:"256" help:"Bytes in a payload."`
	Logs string `placeholder:"DIR" help:"Save the logs of the started processes here. Otherwise they are saved only after a failure."`
}

func (f labFlags) validate() error { return between("size", f.Size, traffic.MinSize, jobs.MaxPayload) }

// fleetFlags shape a deployment that the tool starts.
type fleetFlags struct {
	Nodes     int `default:"0" help:"NATS servers to start. With 0, the first ingress embeds the broker."`
	Ingresses int `default:"1" help:"Ingresses to start."`
	Workers   int `default:"3" help:"Workers to start."`
}

func (f fleetFlags) validate() error {
	if f.Nodes == 2 {
		return errors.New("--nodes=2 is too few for three replicas: use 0, 1, or 3 to 5")
	}
	return cmp.Or(between("nodes", f.Nodes, 0, 5), between("ingresses", f.Ingresses, 1, 16), between("workers", f.Workers, 1, 64))
}

// remoteFlags name a deployment that runs already. They are never read from the
// environment, so that load goes only where the command line says.
type remoteFlags struct {
	Server []string `placeholder:"URL" help:"Load these ingresses, with the queue's settings as they are, and start nothing."`
	Queue  string   `default:"loadtest" help:"With --server: the queue. Its jobs will be delivered to its target."`
	Token  string   `env:"WEIR_TOKEN" help:"With --server: the bearer token."`
	Listen string   `default:"127.0.0.1:9000" help:"With --server: where to receive. The queue's target must lead here."`
}

func (f remoteFlags) given() bool { return len(f.Server) > 0 }

func (f remoteFlags) validate() error {
	for _, server := range f.Server {
		if u, err := url.Parse(server); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return errors.New("--server needs whole URLs, such as http://127.0.0.1:8080")
		}
	}
	return spec.ValidateName("queue", f.Queue)
}

func between[T cmp.Ordered](flag string, value, least, most T) error {
	if value >= least && value <= most {
		return nil
	}
	return fmt.Errorf("--%s=%v is out of range: use %v to %v", flag, value, least, most)
}

// validateLoad checks a flag that gives a rate, which is to be held for some time.
func validateLoad(flag string, rate shaper.Rate, length time.Duration) error {
	if err := between("for", length, time.Second, 24*time.Hour); err != nil {
		return err
	}
	if rate.PerSecond()*length.Seconds() > maxJobs {
		return fmt.Errorf("--%s=%v for %v is more than %d jobs: lower the rate or the time", flag, rate, length, maxJobs)
	}
	return nil
}
