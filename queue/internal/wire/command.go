package wire

import (
	"encoding/json"

	"github.com/weirq/weir/queue/spec"
)

// Op names an operator's call.
type Op string

// Every operation.
const (
	OpDeclare       Op = "declare"
	OpPut           Op = "put"
	OpPatch         Op = "patch"
	OpAdopt         Op = "adopt"
	OpDelete        Op = "delete"
	OpGet           Op = "get"
	OpList          Op = "list"
	OpHistory       Op = "history"
	OpKeys          Op = "keys"
	OpPause         Op = "pause"
	OpResume        Op = "resume"
	OpPurge         Op = "purge"
	OpJob           Op = "job"
	OpCancel        Op = "cancel"
	OpDead          Op = "dead"
	OpReplay        Op = "replay"
	OpDeleteDead    Op = "delete_dead"
	OpDeclareBudget Op = "declare_budget"
	OpPatchBudget   Op = "patch_budget"
	OpGetBudget     Op = "get_budget"
)

// Repeatable reports whether the operation may be sent again when its outcome is unknown.
func (op Op) Repeatable() bool {
	return op != OpDelete && op != OpPurge && op != OpReplay && op != OpDeleteDead
}

// IsStats reports whether the operation only reads figures, and so need not wait for the log.
func (op Op) IsStats() bool { return op == OpGet || op == OpList || op == OpHistory || op == OpKeys }

// Command is an operator's call. These are rare, so they travel as JSON. [Reply] is its reply.
type Command struct {
	Op Op `json:"op"`
	// Name is a queue's or a budget's. For OpList it is the name to go on after.
	Name string `json:"name,omitempty"`
	// Kind is the kind of program that declares.
	Kind     string          `json:"kind,omitempty"`
	Document json.RawMessage `json:"document,omitempty"`
	Key      string          `json:"key,omitempty"`
	Force    bool            `json:"force,omitempty"`
	// IDs picks jobs. Nil means all.
	IDs   []string `json:"ids"`
	Limit int      `json:"limit,omitempty"`
	// After and Before bound the sequence numbers of a long operation, which
	// goes in steps so that other work is not held up.
	After  uint64 `json:"after,omitempty"`
	Before uint64 `json:"before,omitempty"`
}

// Reply holds whichever fields answer the command.
type Reply struct {
	Queues  []spec.Queue  `json:"queues,omitempty"`
	Created bool          `json:"created,omitempty"`
	Budget  spec.Budget   `json:"budget,omitzero"`
	Moved   *Move         `json:"moved,omitempty"`
	History []spec.Second `json:"history,omitempty"`
	Keys    spec.Keys     `json:"keys,omitzero"`
	Jobs    []spec.Status `json:"jobs,omitempty"`
	// Bodies go with Jobs on a page of dead jobs.
	Bodies []Stored `json:"-"`
	// Count is how many jobs the command changed, and Left how many it could not.
	Count int64 `json:"count,omitempty"`
	Left  int64 `json:"left,omitempty"`
	// More means that the command should be sent again with After and Before.
	More   bool   `json:"more,omitempty"`
	After  uint64 `json:"after,omitempty"`
	Before uint64 `json:"before,omitempty"`
}

// Move says that a queue belongs in another group.
type Move struct {
	Group string `json:"group"`
	// Definition is the document for [OpAdopt], if the queue existed and has been given up.
	Definition json.RawMessage `json:"definition,omitempty"`
}

func (*Command) kind() Kind      { return kindCommand }
func (m *Command) code(c *Coder) { codeJSON(c, m) }

func (*Reply) kind() Kind { return kindReply }

func (m *Reply) code(c *Coder) {
	codeJSON(c, m)
	List(c, &m.Bodies, func(s *Stored, c *Coder) { Bytes(c, &s.Data) })
}

func codeJSON[T any](c *Coder, v *T) {
	var data []byte
	if !c.reading {
		data, c.Err = json.Marshal(v)
	}
	Bytes(c, &data)
	if c.reading && json.Unmarshal(data, v) != nil {
		c.fail()
	}
}
