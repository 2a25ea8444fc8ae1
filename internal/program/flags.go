package program

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/weirq/weir/internal/config"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// queueFlags say which queues a program has: those of a file, one from flags, or both.
type queueFlags struct {
	Config string `env:"WEIR_CONFIG" placeholder:"FILE" help:"YAML file of queues, budgets and tokens."`
	Queue  string `env:"WEIR_QUEUE" placeholder:"NAME" help:"A queue to set up from flags, with or without a file."`
	Rate   string `env:"WEIR_RATE" placeholder:"RATE" help:"That queue's rate, such as 100/s, 30/m or 5/500ms."`
}

type targetFlags struct {
	To    string `env:"WEIR_TO" placeholder:"URL" help:"Where that queue's jobs are posted."`
	Slots int    `env:"WEIR_SLOTS" placeholder:"N" help:"Most jobs of each queue to run at once in this process. By default only the queue's concurrency limits it."`
}

func (f targetFlags) Validate() error {
	if f.Slots < 0 || f.Slots > spec.MaxConcurrency {
		return fmt.Errorf("--slots %d is out of range: use 1 to %d", f.Slots, spec.MaxConcurrency)
	}
	return nil
}

// load reads the file and lays the flags over it. A queue with --to and no rate
// is left with zero settings: it is worked, but some other program declares it.
func (f queueFlags) load(to string, needs config.Needs) (file *config.File, err error) {
	file = &config.File{}
	if f.Config != "" {
		if file, err = config.Load(f.Config, needs); err != nil {
			return nil, err
		}
	}
	switch {
	case f.Queue == "" && f.Rate == "" && to == "":
		return file, nil
	case f.Queue == "":
		return nil, errors.New("--rate and --to describe one queue: name it with --queue")
	case f.Rate == "" && to == "":
		return nil, errors.New("--queue sets nothing by itself: add --rate, such as --rate 5/s")
	}
	if err := spec.ValidateName("queue", f.Queue); err != nil {
		return nil, fmt.Errorf("--queue: %w", err)
	}
	q := file.Queues[f.Queue]
	if f.Rate != "" {
		if q.Rate, err = shaper.ParseRate(f.Rate); err == nil {
			err = q.Validate()
		}
		if err != nil {
			return nil, fmt.Errorf("--rate: %w", err)
		}
	}
	if to != "" {
		// The file's secret and headers are for the file's URL, so they do not carry over.
		if q.Target, err = config.TargetAt(to); err != nil {
			return nil, fmt.Errorf("--to %w", err)
		}
	}
	if file.Queues == nil {
		file.Queues = map[string]config.Queue{}
	}
	file.Queues[f.Queue] = q
	return file, nil
}

type processFlags struct {
	Grace     spec.Duration `env:"WEIR_GRACE" default:"25s" help:"How long running work may take to finish after SIGTERM."`
	LogFormat string        `env:"WEIR_LOG_FORMAT" enum:"text,json" default:"text" help:"Format of the log on standard error: text or json."`
	LogLevel  string        `env:"WEIR_LOG_LEVEL" enum:"debug,info,warn,error" default:"info" help:"Least level to log: debug, info, warn or error."`
}

func (f processFlags) Validate() error {
	if f.Grace < 0 {
		return fmt.Errorf("--grace %s is negative: use a duration such as 25s", f.Grace)
	}
	return nil
}

// node returns a node that still lacks its file and its broker.
func (f processFlags) node(kind string, role queue.Role, logs io.Writer) *node {
	return &node{kind: kind, role: role, grace: time.Duration(f.Grace), log: f.logger(logs)}
}

func (f processFlags) logger(to io.Writer) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(f.LogLevel)) // the flag takes only valid names
	options := &slog.HandlerOptions{Level: level}
	if f.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(to, options))
	}
	return slog.New(slog.NewTextHandler(to, options))
}
