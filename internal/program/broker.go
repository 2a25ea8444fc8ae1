package program

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/weirq/weir/queue"
)

// brokerAccess is how a program proves itself to a broker, or how an embedded broker checks others.
type brokerAccess struct {
	NATSToken string `name:"nats-token" env:"WEIR_NATS_TOKEN" placeholder:"TOKEN" help:"Token to present to the broker, or that an embedded broker demands."`
	NATSCA    string `name:"nats-ca" env:"WEIR_NATS_CA" placeholder:"FILE" help:"PEM authority of the broker's certificate. An embedded broker demands client certificates from it."`
	NATSCert  string `name:"nats-cert" env:"WEIR_NATS_CERT" placeholder:"FILE" help:"PEM certificate to present to the broker, or of an embedded broker."`
	NATSKey   string `name:"nats-key" env:"WEIR_NATS_KEY" placeholder:"FILE" help:"PEM private key of that certificate."`
}

// externalFlags apply to a broker in another process.
type externalFlags struct {
	NATSCreds     string `name:"nats-creds" env:"WEIR_NATS_CREDS" placeholder:"FILE" help:"NATS credentials file."`
	NATSMonitor   string `name:"nats-monitor" env:"WEIR_NATS_MONITOR" placeholder:"URL" help:"The broker's HTTP monitor, from which Weir checks that every write is synced."`
	Replicas      int    `env:"WEIR_REPLICAS" placeholder:"N" help:"Copies of each job. By default 3 on a cluster, else 1."`
	AllowUnsynced bool   `env:"WEIR_ALLOW_UNSYNCED" help:"Start even if the broker does not sync every write. A power cut can then lose accepted jobs."`
}

const maxReplicas = 5 // JetStream's limit

// opener reaches a broker. The role, kind and logger are already in the options.
type opener func(ctx context.Context, o queue.Options) (*queue.Client, error)

// external checks the flags, and returns an opener that waits for the broker at urls.
func (a brokerAccess) external(urls string, f externalFlags) (opener, error) {
	if f.Replicas < 0 || f.Replicas > maxReplicas {
		return nil, fmt.Errorf("--replicas %d is out of range: use 1 to %d", f.Replicas, maxReplicas)
	}
	urls, err := a.withToken(urls)
	if err != nil {
		return nil, err
	}
	security, err := a.tls()
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, o queue.Options) (*queue.Client, error) {
		o.WaitForBroker, o.TLS = true, security
		o.Credentials, o.MonitorURL, o.Replicas, o.AllowUnsynced = f.NATSCreds, f.NATSMonitor, f.Replicas, f.AllowUnsynced
		return queue.Connect(ctx, urls, o)
	}, nil
}

// withToken checks each URL and adds the token to it. An error does not show a URL, which may hold a password.
func (a brokerAccess) withToken(urls string) (string, error) {
	list := strings.Split(urls, ",")
	for i, text := range list {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		u, err := url.Parse(text)
		switch {
		case err != nil || u.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme):
			return "", fmt.Errorf("--nats: address %d is not a NATS URL: write one such as nats://127.0.0.1:4222, with commas between several", i+1)
		case a.NATSToken != "" && u.User != nil:
			return "", errors.New("--nats holds credentials and --nats-token is set too: keep one")
		case a.NATSToken != "":
			u.User = url.User(a.NATSToken)
		}
		list[i] = strings.ReplaceAll(u.String(), ",", "%2C")
	}
	return strings.Join(list, ","), nil
}

// embedded checks the flags, and returns an opener that runs the broker in this process.
func (a brokerAccess) embedded(dir, listen string, insecure bool, f externalFlags) (opener, error) {
	security, err := a.tls()
	switch {
	case err != nil:
		return nil, err
	case f.NATSCreds != "":
		return nil, errors.New("an embedded broker does not check --nats-creds: use --nats-token")
	case f.Replicas != 0 && f.Replicas != 1:
		return nil, errors.New("an embedded broker is one node and keeps one copy: drop --replicas, or join a cluster with `ingress --nats`")
	case dir == "":
		return nil, errors.New("--data is empty: name a directory for the jobs")
	case security != nil && security.Certificates == nil:
		return nil, errors.New("--nats-ca needs the embedded broker's own certificate: add --nats-cert and --nats-key")
	case a.NATSCA != "":
		security.ClientCAs, security.ClientAuth = security.RootCAs, tls.RequireAndVerifyClientCert
	}
	insecure = insecure || a.NATSCA != "" // client certificates are credentials too
	return func(ctx context.Context, o queue.Options) (*queue.Client, error) {
		o.Listen, o.ListenToken, o.Insecure, o.TLS = listen, a.NATSToken, insecure, security
		client, err := queue.Embed(ctx, dir, o)
		if err == nil && listen != "" {
			o.Logger.Info("broker listening", slog.String("url", withoutUser(client.URL())))
		}
		return client, err
	}, nil
}

func withoutUser(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Scheme + "://" + u.Host
}

// tls returns nil if no flag asks for TLS.
func (a brokerAccess) tls() (*tls.Config, error) {
	certificates, err := loadKeyPair("--nats", a.NATSCert, a.NATSKey)
	if err != nil || certificates == nil && a.NATSCA == "" {
		return nil, err
	}
	security := &tls.Config{Certificates: certificates, MinVersion: tls.VersionTLS12}
	if a.NATSCA != "" {
		authority, err := os.ReadFile(a.NATSCA)
		if err != nil {
			return nil, fmt.Errorf("--nats-ca must name a readable file: %w", err)
		}
		if security.RootCAs = x509.NewCertPool(); !security.RootCAs.AppendCertsFromPEM(authority) {
			return nil, fmt.Errorf("--nats-ca: %s holds no PEM certificate", a.NATSCA)
		}
	}
	return security, nil
}
