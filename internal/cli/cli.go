// Package cli is the operator's command line. It reaches Weir through the HTTP API alone.
package cli

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/url"
	"os"

	"github.com/weirq/weir/internal/cli/remote"
	"github.com/weirq/weir/queue/spec"
)

// Commands are the operator commands, for embedding in a kong grammar. Each
// needs a [context.Context] and an [*IO] to be bound.
type Commands struct {
	Submit submitCommand `cmd:"" help:"Submit one job, or a file of them."`
	Queues queuesCommand `cmd:"" help:"List the queues, or show one with its busiest and held keys."`
	Set    setCommand    `cmd:"" help:"Change a queue's settings, live."`
	Pause  pauseCommand  `cmd:"" help:"Stop starting the jobs of a queue or of one key."`
	Resume resumeCommand `cmd:"" help:"End a pause or a hold."`
	Purge  purgeCommand  `cmd:"" help:"Cancel all that waits in a queue, or one key's jobs."`
	Delete deleteCommand `cmd:"" help:"Delete a queue with its jobs."`
	Job    jobCommand    `cmd:"" help:"Show the state of a job."`
	Cancel cancelCommand `cmd:"" help:"Cancel jobs that have not started."`
	Dead   deadCommand   `cmd:"" help:"List, replay or delete dead jobs."`
}

// IO holds a command's standard streams.
type IO struct {
	In       io.Reader
	Out, Err io.Writer
}

// Common holds the flags of every command. It is exported so that kong can fill it.
type Common struct {
	Server string `env:"WEIR_SERVER" default:"http://127.0.0.1:8080" placeholder:"URL" help:"Address of an ingress (default: ${default})."`
	Token  string `env:"WEIR_TOKEN" placeholder:"SECRET" help:"Access token. The variable keeps it out of the process list."`
	CAFile string `name:"ca-file" env:"WEIR_CA_FILE" placeholder:"FILE" help:"Certificate authority of an https server, as PEM."`
	JSON   bool   `name:"json" env:"WEIR_JSON" help:"Print JSON, for scripts."`
}

// connect also checks the names that will be part of a URL.
func (c *Common) connect(queues ...string) (*remote.Client, error) {
	for _, name := range queues {
		if err := spec.ValidateName("queue", name); err != nil {
			return nil, exitWith(ExitUsage, err)
		}
	}
	config, err := c.tlsConfig()
	if err != nil {
		return nil, usagef("--ca-file: %w", err)
	}
	client, err := remote.New(c.Server, c.Token, config)
	return client, exitWith(ExitUsage, err)
}

func (c *Common) tlsConfig() (*tls.Config, error) {
	if c.CAFile == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(c.CAFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, errors.New("the file holds no certificate in PEM form")
	}
	return &tls.Config{RootCAs: roots}, nil
}

// onQueue returns a request to a queue, or to something below it.
func onQueue(method, queue string, below ...string) remote.Request {
	return remote.Request{Method: method, Path: append([]string{"queues", queue}, below...), Query: url.Values{}}
}
