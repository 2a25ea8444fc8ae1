package proctest

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Shape describes a deployment.
type Shape struct {
	// Nodes is the number of NATS servers. With none, the first ingress embeds the broker.
	Nodes              int
	Ingresses, Workers int
	// Config is the text of the config file that every program reads.
	Config string
	// WorkerArgs are further flags for each worker.
	WorkerArgs []string
	// Links routes every connection to a NATS server through a [Link], for [Fleet.SetCut].
	Links bool
}

// Fleet is a whole deployment. Changing it is not safe for concurrent use.
type Fleet struct {
	Nodes              []*Node
	Ingresses, Workers []*Process
	// ConfigPath is the config file, which a program reads again when it restarts.
	ConfigPath string

	lab      *Lab
	shape    Shape
	embedded string // host:port of the first ingress's broker, if there are no nodes
	links    map[ends]*Link
}

// ends names the process that connects through a link, and the node that it reaches.
type ends struct{ from, to string }

// StartFleet starts a deployment and waits until all of it is ready.
func (l *Lab) StartFleet(ctx context.Context, shape Shape) (*Fleet, error) {
	f, err := l.AddFleet(shape)
	if err != nil {
		return nil, err
	}
	return f, f.Start(ctx)
}

// AddFleet returns a deployment that is not started yet. A lab holds at most one.
func (l *Lab) AddFleet(shape Shape) (f *Fleet, err error) {
	f = &Fleet{lab: l, shape: shape, links: map[ends]*Link{}}
	if f.ConfigPath, err = l.WriteFile("weir.yaml", shape.Config); err != nil {
		return nil, err
	}
	if err := f.addBroker(); err != nil {
		return nil, err
	}
	for range shape.Ingresses {
		if _, err := f.AddIngress(); err != nil {
			return nil, err
		}
	}
	for range shape.Workers {
		if _, err := f.AddWorker(); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (f *Fleet) addBroker() error {
	switch f.shape.Nodes {
	case 0:
		f.embedded = f.lab.Addr()
		return nil
	case 1:
		node, err := f.lab.AddNode(nodeName(0), Synced)
		f.Nodes = append(f.Nodes, node)
		return err
	default:
		return f.addCluster()
	}
}

// AddIngress adds an ingress that is not started yet.
func (f *Fleet) AddIngress() (*Process, error) {
	p := f.addProgram(Ingress, len(f.Ingresses))
	f.Ingresses = append(f.Ingresses, p)
	if f.embedded != "" && len(f.Ingresses) == 1 {
		p.Args = append(p.Args, "--data", f.dataDir(), "--nats-listen", f.embedded)
		return p, nil
	}
	return p, f.connect(p)
}

// AddWorker adds a worker that is not started yet.
func (f *Fleet) AddWorker() (*Process, error) {
	p := f.addProgram(Worker, len(f.Workers))
	p.Args = append(p.Args, f.shape.WorkerArgs...)
	f.Workers = append(f.Workers, p)
	return p, f.connect(p)
}

func (f *Fleet) addProgram(program Program, index int) *Process {
	addr := f.lab.Addr()
	return f.lab.Add(Command{
		Name:    fmt.Sprintf("%s-%d", program.name(), index+1),
		Program: program,
		Args:    []string{"--config", f.ConfigPath, "--listen", addr},
		URL:     "http://" + addr,
		Probe:   "/readyz",
	})
}

// connect gives p the flags that lead to the broker.
func (f *Fleet) connect(p *Process) error {
	var urls []string
	if f.embedded != "" {
		urls = append(urls, "nats://"+f.embedded)
	}
	for _, node := range f.Nodes {
		addr, err := f.path(p.Name, node.Name, node.Addr)
		if err != nil {
			return err
		}
		urls = append(urls, "nats://"+addr)
	}
	p.Args = append(p.Args, "--nats", strings.Join(urls, ","))
	return nil
}

// path returns the address by which one process reaches another that listens on addr.
func (f *Fleet) path(from, to, addr string) (string, error) {
	if !f.shape.Links {
		return addr, nil
	}
	link, err := f.lab.Link(addr)
	if err != nil {
		return "", err
	}
	f.links[ends{from, to}] = link
	return link.Addr, nil
}

// SetCut cuts or mends the links between p and the others. HTTP does not go through links.
func (f *Fleet) SetCut(p *Process, others []*Process, cut bool) {
	for _, other := range others {
		for _, e := range []ends{{p.Name, other.Name}, {other.Name, p.Name}} {
			if link := f.links[e]; link != nil {
				link.SetCut(cut)
			}
		}
	}
}

// Brokers lists the processes of the NATS nodes.
func (f *Fleet) Brokers() []*Process {
	var brokers []*Process
	for _, node := range f.Nodes {
		brokers = append(brokers, node.Process)
	}
	return brokers
}

// All lists the nodes, the ingresses and the workers, in that order.
func (f *Fleet) All() []*Process { return slices.Concat(f.Brokers(), f.Ingresses, f.Workers) }

// Start starts whatever is not running: the nodes, then the ingresses, then the workers.
func (f *Fleet) Start(ctx context.Context) error {
	for _, tier := range [][]*Process{f.Brokers(), f.Ingresses, f.Workers} {
		if err := Start(ctx, slices.DeleteFunc(slices.Clone(tier), (*Process).Running)...); err != nil {
			return err
		}
	}
	return nil
}

// URLs lists the ingresses' addresses.
func (f *Fleet) URLs() []string {
	var urls []string
	for _, p := range f.Ingresses {
		urls = append(urls, p.URL)
	}
	return urls
}

// Named returns the running process that a queue's stats.keeper names, as kind@host:pid.
func (f *Fleet) Named(keeper string) (*Process, error) {
	for _, p := range f.All() {
		if p.Running() && strings.HasSuffix(keeper, ":"+strconv.Itoa(p.PID())) {
			return p, nil
		}
	}
	return nil, fmt.Errorf("the keeper %q is no running process of this fleet", keeper)
}

func (f *Fleet) dataDir() string { return filepath.Join(f.lab.Dir, "weir-data") }

// Disk returns the bytes in the broker's files, over all nodes.
func (f *Fleet) Disk() int64 {
	total := treeSize(f.dataDir())
	for _, node := range f.Nodes {
		total += treeSize(node.Store)
	}
	return total
}

// treeSize passes over errors, since the broker deletes files as it goes.
func treeSize(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
		return nil
	})
	return total
}
