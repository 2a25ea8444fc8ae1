package program

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"
)

type listenFlags struct {
	TLSCert  string `env:"WEIR_TLS_CERT" placeholder:"FILE" help:"PEM certificate chain, to serve HTTPS."`
	TLSKey   string `env:"WEIR_TLS_KEY" placeholder:"FILE" help:"PEM private key of that certificate."`
	Insecure bool   `env:"WEIR_INSECURE" help:"Allow listening off loopback with no credentials."`
}

// listener is an open HTTP port.
type listener struct {
	socket   *net.TCPListener
	tls      *tls.Config // nil for plain HTTP
	loopback bool
}

// listen opens the HTTP port, unless that would let the network in unchecked.
func (f listenFlags) listen(address string, hasTokens bool) (*listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil || address == "" {
		return nil, fmt.Errorf("--listen %.100q is not an address of this machine: write host:port, such as 127.0.0.1:8080", address)
	}
	l := &listener{loopback: resolved.IP.IsLoopback()}
	if !l.loopback && !hasTokens && !f.Insecure {
		return nil, fmt.Errorf("--listen %s is open to the network and no tokens are set: add tokens to the config file, listen on 127.0.0.1, or pass --insecure", address)
	}
	certificates, err := loadKeyPair("--tls", f.TLSCert, f.TLSKey)
	if err != nil {
		return nil, err
	}
	if certificates != nil {
		l.tls = &tls.Config{Certificates: certificates, MinVersion: tls.VersionTLS12}
	}
	switch l.socket, err = net.ListenTCP("tcp", resolved); {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("cannot listen on %s: the address is already in use; stop what holds the port, or choose another with --listen", address)
	case err != nil:
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	return l, nil
}

// loadKeyPair reads the files of the flags prefix-cert and prefix-key. It returns nil if neither is given.
func loadKeyPair(prefix, certFile, keyFile string) ([]tls.Certificate, error) {
	switch {
	case certFile == "" && keyFile == "":
		return nil, nil
	case certFile == "" || keyFile == "":
		return nil, fmt.Errorf("%[1]s-cert and %[1]s-key go together: give both", prefix)
	}
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("%[1]s-cert and %[1]s-key must name a PEM certificate and its key: %w", prefix, err)
	}
	return []tls.Certificate{pair}, nil
}

func (l *listener) url() string {
	if l.tls != nil {
		return "https://" + l.socket.Addr().String()
	}
	return "http://" + l.socket.Addr().String()
}

// secured returns socket with this listener's TLS, if any.
func (l *listener) secured(socket net.Listener) net.Listener {
	if l.tls == nil {
		return socket
	}
	return tls.NewListener(socket, l.tls)
}

// lend lets serve accept connections until takeBack is called. The port stays
// open throughout, so that no connection is refused while servers change over.
func (l *listener) lend(serve func(net.Listener) error) (takeBack func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = serve(l.secured(borrowed{l.socket})) // a broken socket fails the next server too
	}()
	return func() {
		_ = l.socket.SetDeadline(time.Now())
		<-done
		_ = l.socket.SetDeadline(time.Time{})
	}
}

// borrowed is a socket that its user cannot close, and that seems closed once its deadline passes.
type borrowed struct{ net.Listener }

func (borrowed) Close() error { return nil }

func (b borrowed) Accept() (net.Conn, error) {
	conn, err := b.Listener.Accept()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, net.ErrClosed
	}
	return conn, err
}
