package proctest

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// Storage says how a NATS server stores messages.
type Storage int

// The kinds of storage. Only the first is fit for Weir.
const (
	Synced Storage = iota // JetStream with sync_interval: always
	Unsynced
	NoJetStream
)

// Node is a nats-server process. Its URL is that of its HTTP monitor.
type Node struct {
	*Process
	// Addr is the host:port for clients.
	Addr string
	// Store is the data directory.
	Store string
}

// AddNode returns a lone NATS server that is not started yet.
func (l *Lab) AddNode(name string, storage Storage) (*Node, error) {
	return l.addNode(name, storage, "")
}

func (l *Lab) addNode(name string, storage Storage, cluster string) (*Node, error) {
	node := &Node{Addr: l.Addr(), Store: filepath.Join(l.Dir, name)}
	monitor := l.Addr()
	config := fmt.Sprintf("server_name: %q\nlisten: %q\nhttp: %q\n%s", name, node.Addr, monitor, cluster)
	switch storage {
	case Synced:
		config += fmt.Sprintf("jetstream {store_dir: %q, sync_interval: always}\n", node.Store)
	case Unsynced:
		config += fmt.Sprintf("jetstream {store_dir: %q}\n", node.Store)
	}
	path, err := l.WriteFile(name+".conf", config)
	node.Process = l.Add(Command{Name: name, Program: NATS, Args: []string{"--config", path}, URL: "http://" + monitor, Probe: "/healthz"})
	return node, err
}

// addCluster makes the fleet's NATS nodes, each with a route to every other.
func (f *Fleet) addCluster() error {
	listens := make([]string, f.shape.Nodes)
	for i := range listens {
		listens[i] = f.lab.Addr()
	}
	for i, listen := range listens {
		var routes []string
		for j, peer := range listens {
			if j == i {
				continue
			}
			addr, err := f.path(nodeName(i), nodeName(j), peer)
			if err != nil {
				return err
			}
			routes = append(routes, strconv.Quote("nats://"+addr))
		}
		cluster := fmt.Sprintf("name: weir, listen: %q, routes: [%s]", listen, strings.Join(routes, ", "))
		if f.shape.Links {
			// Nodes must not tell clients or each other of a way round the links.
			cluster += fmt.Sprintf(", no_advertise: true, advertise: %q", f.lab.Addr())
		}
		node, err := f.lab.addNode(nodeName(i), Synced, "cluster {"+cluster+"}\n")
		if err != nil {
			return err
		}
		f.Nodes = append(f.Nodes, node)
	}
	return nil
}

func nodeName(i int) string { return fmt.Sprintf("nats-%d", i+1) }
