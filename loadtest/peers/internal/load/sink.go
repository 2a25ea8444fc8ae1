package load

import (
	"bufio"
	"net"

	"github.com/weirq/weir/loadtest/peers/internal/stamp"
)

// Sink is an HTTP target that logs each body and answers 200. Like [Post], it
// leaves as much of the machine as it can to the system under test.
type Sink struct {
	stamp.Log
	URL      string
	listener net.Listener
}

// NewSink listens on a free loopback port.
func NewSink() (*Sink, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Sink{URL: "http://" + listener.Addr().String(), listener: listener}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serve(conn)
		}
	}()
	return s, nil
}

// Close stops accepting. Open connections end with their clients.
func (s *Sink) Close() error { return s.listener.Close() }

func (s *Sink) serve(conn net.Conn) {
	defer conn.Close()
	ok := []byte("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
	reader := messageReader{in: bufio.NewReader(conn)}
	for reader.request() == nil {
		s.Record(reader.body.Bytes())
		if _, err := conn.Write(ok); err != nil {
			return
		}
	}
}
