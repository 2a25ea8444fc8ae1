package program

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize/english"

	"github.com/weirq/weir/internal/cli/screen"
	"github.com/weirq/weir/internal/config"
	"github.com/weirq/weir/queue/spec"
)

type checkCommand struct {
	File   string `arg:"" optional:"" help:"The config file."`
	Config string `env:"WEIR_CONFIG" placeholder:"FILE" help:"The config file, as the other commands take it."`
	For    string `enum:"serve,ingress,worker,none" default:"serve" help:"Whose variables must be set: serve (all), ingress (tokens), worker (targets) or none."`
	JSON   bool   `help:"Print JSON, with every default filled in."`
}

func (*checkCommand) Help() string {
	return `Nothing is contacted and nothing is run.

Examples:
  weir check weir.yaml
  weir check weir.yaml --for none    # in CI, where the secrets are not set`
}

// checked is what a file sets up, with nothing that could be a secret.
type checked struct {
	Queues  []checkedQueue         `json:"queues"`
	Budgets map[string]spec.Budget `json:"budgets,omitempty"`
	Tokens  []string               `json:"tokens,omitempty"`
}

type checkedQueue struct {
	Name string `json:"name"`
	spec.Settings
	Target string `json:"target,omitempty"`
}

func (c *checkCommand) Run(out io.Writer) error {
	path := cmp.Or(c.File, c.Config)
	if path == "" {
		return errors.New("no file is named: run `weir check weir.yaml`")
	}
	needs := config.Needs{Targets: c.For == "serve" || c.For == "worker", Tokens: c.For == "serve" || c.For == "ingress"}
	file, err := config.Load(path, needs)
	if err != nil {
		return err
	}
	result := checked{Queues: []checkedQueue{}, Budgets: file.Budgets}
	for _, name := range file.Names() {
		q := checkedQueue{Name: name, Settings: file.Queues[name].WithDefaults()}
		if target := file.Queues[name].Target; target != nil {
			q.Target = target.String()
		}
		result.Queues = append(result.Queues, q)
	}
	for _, token := range file.Tokens {
		result.Tokens = append(result.Tokens, token.Name)
	}
	if c.JSON {
		return screen.JSON(out, result)
	}
	return result.print(out, needs)
}

// print leaves out the parts that were not loaded, so that they do not look absent from the file.
func (c checked) print(out io.Writer, needs config.Needs) error {
	rows := [][]string{{"QUEUE", "RATE", "BURST", "CONCURRENCY", "CAPACITY", "BUDGET", "TARGET"}}
	for _, q := range c.Queues {
		rows = append(rows, []string{
			q.Name, q.Rate.String(), fmt.Sprint(q.Burst), fmt.Sprint(q.Concurrency), fmt.Sprint(q.Capacity), cmp.Or(q.Budget, "-"), cmp.Or(q.Target, "-"),
		})
	}
	if !needs.Targets {
		for i, row := range rows {
			rows[i] = row[:len(row)-1]
		}
	}
	if err := screen.Table(out, rows); err != nil {
		return err
	}
	counts := english.Plural(len(c.Queues), "queue", "") + ", " + english.Plural(len(c.Budgets), "budget", "")
	if needs.Tokens {
		counts += ", " + english.Plural(len(c.Tokens), "token", "")
	}
	_, err := fmt.Fprintf(out, "\nOK: %s.\n", counts)
	return err
}
