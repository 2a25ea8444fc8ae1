package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/queue/spec"
)

// A victim finds the process that has some role at this moment.
type victim func(context.Context, *rig) (*proctest.Process, error)

func node(i int) victim {
	return func(_ context.Context, r *rig) (*proctest.Process, error) { return r.fleet.Nodes[i].Process, nil }
}

func worker(_ context.Context, r *rig) (*proctest.Process, error) { return r.fleet.Workers[0], nil }

func keeper(ctx context.Context, r *rig) (*proctest.Process, error) {
	q, err := r.doors[0].Describe(ctx)
	if err != nil {
		return nil, err
	}
	return r.fleet.Named(q.Stats.Keeper)
}

// otherIngress is one that is not the keeper.
func otherIngress(ctx context.Context, r *rig) (*proctest.Process, error) {
	p, err := keeper(ctx, r)
	return otherThan(p, r.fleet.Ingresses), err
}

// leader is the NATS node that leads the stream in which the jobs are.
func leader(ctx context.Context, r *rig) (*proctest.Process, error) {
	p, _, err := findLeader(ctx, r.fleet)
	return p, err
}

// otherNode is one that is not the leader.
func otherNode(ctx context.Context, r *rig) (*proctest.Process, error) {
	p, err := leader(ctx, r)
	return otherThan(p, r.fleet.Brokers()), err
}

// busiestNode is the one that has the most clients.
func busiestNode(ctx context.Context, r *rig) (busiest *proctest.Process, err error) {
	most := -1
	for _, p := range r.fleet.Brokers() {
		report, err := readMonitor[struct{ Connections int }](ctx, p.URL+"/varz")
		if err != nil {
			return nil, err
		}
		if report.Connections > most {
			busiest, most = p, report.Connections
		}
	}
	return busiest, nil
}

func otherThan(p *proctest.Process, among []*proctest.Process) *proctest.Process {
	if p == among[0] {
		return among[1]
	}
	return among[0]
}

// awaitReplicas waits until every node has caught up, so that the cluster can lose any one.
func (r *rig) awaitReplicas(ctx context.Context) error {
	return proctest.Eventually(ctx, func() error {
		_, followers, err := findLeader(ctx, r.fleet)
		if err == nil && slices.ContainsFunc(followers, func(f follower) bool { return !f.Current }) {
			return fmt.Errorf("a replica is behind: %+v", followers)
		}
		return err
	})
}

type follower struct {
	Name    string
	Current bool
}

// jetStreamReport is the part of a node's /jsz page that tells who leads.
type jetStreamReport struct {
	Accounts []struct {
		Streams []struct {
			Name    string
			Cluster struct {
				Leader   string
				Replicas []follower
			}
		} `json:"stream_detail"`
	} `json:"account_details"`
}

func findLeader(ctx context.Context, fleet *proctest.Fleet) (*proctest.Process, []follower, error) {
	const stream = "WEIR_" + spec.DefaultGroup
	for _, p := range fleet.Brokers() {
		report, err := readMonitor[jetStreamReport](ctx, p.URL+"/jsz?streams=true")
		if err != nil {
			return nil, nil, err
		}
		for _, account := range report.Accounts {
			for _, s := range account.Streams {
				if s.Name == stream && s.Cluster.Leader == p.Name {
					return p, s.Cluster.Replicas, nil
				}
			}
		}
	}
	return nil, nil, errors.New("no node leads " + stream)
}

func readMonitor[Report any](ctx context.Context, page string) (report Report, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, page, nil)
	if err != nil {
		return report, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return report, err
	}
	defer resp.Body.Close()
	err = json.NewDecoder(resp.Body).Decode(&report)
	return report, err
}
