package keeper

import (
	"encoding/json"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// Format is the version of the stored format that this file defines. Every
// frame starts with it, and every later release must go on reading it.
const Format = 1

// header opens a frame. Records follow, each led by its kind. Any prefix of the
// records in the log is a valid state, so a change may span frames.
type header struct {
	Format uint8
	Time   shaper.Time
	Token  uint64
}

func (h *header) code(c *wire.Coder) {
	wire.Uint(c, &h.Format)
	wire.Fixed(c, &h.Time)
	wire.Uint(c, &h.Token)
}

type recordKind uint8

const (
	recordMarker   recordKind = 1
	recordQueue    recordKind = 2
	recordDelete   recordKind = 3
	recordBudget   recordKind = 4
	recordJob      recordKind = 5
	recordStart    recordKind = 6
	recordProgress recordKind = 7
	recordEnd      recordKind = 8
	recordPage     recordKind = 9
	recordHold     recordKind = 10
	recordKeyPause recordKind = 11
	recordMeter    recordKind = 12
	recordUse      recordKind = 13
	// recordTrim names the first frame that is still needed.
	recordTrim recordKind = 14
)

// Marker returns the frame with which a process claims the log. The nonce lets
// it tell its own claim from a rival's.
func Marker(nonce uint64) []byte {
	var c wire.Coder
	h, kind := header{Format: Format}, recordMarker
	h.code(&c)
	wire.Uint(&c, &kind)
	wire.Fixed(&c, &nonce)
	return c.Buf
}

// definition is what operators and programs have said of a queue or a budget.
// It is rare, and stored as JSON.
type definition struct {
	Name string `json:"name"`
	// Settings holds only what was set, so that defaults stay defaults.
	Settings json.RawMessage `json:"settings"`
	// Declared is what each kind of program last declared, the most recent last.
	Declared []declaration `json:"declared,omitempty"`
	Paused   bool          `json:"paused,omitempty"`
	// Incarnation tells a queue from earlier ones of its name. Other records refer to it by this.
	Incarnation uint32 `json:"incarnation,omitempty"`
	LastSeq     uint64 `json:"last_seq,omitempty"`
}

type declaration struct {
	Kind     string          `json:"kind"`
	Settings json.RawMessage `json:"settings"`
}

// jobRef opens every record about one job.
type jobRef struct {
	Queue uint32
	Seq   uint64
}

func (r *jobRef) code(c *wire.Coder) {
	wire.Uint(c, &r.Queue)
	wire.Uint(c, &r.Seq)
}

// jobRecord accepts a job. For a job that is known, it moves the body.
type jobRecord struct {
	jobRef
	Accepted    shaper.Time
	Key         string
	Priority    jobs.Priority
	Cost        int64
	Weight      uint32
	Idempotency wire.Idempotency
	Progress    progress
	// Body comes last, so that its place follows from the record's end.
	Body []byte
}

func (r *jobRecord) code(c *wire.Coder) {
	r.jobRef.code(c)
	wire.Fixed(c, &r.Accepted)
	wire.String(c, &r.Key)
	wire.Int(c, &r.Priority)
	wire.Int(c, &r.Cost)
	wire.Uint(c, &r.Weight)
	r.Idempotency.Code(c)
	r.Progress.code(c)
	wire.Bytes(c, &r.Body)
}

// progress is the part of a job that changes. A record of it also ends the job's run.
type progress struct {
	Attempts, Lapses int32
	Due, Expires     shaper.Time
	ThrottledSince   shaper.Time
	DiedAt           shaper.Time
	LastError        string
}

func (p *progress) code(c *wire.Coder) {
	isSet := *p != progress{}
	if wire.Bool(c, &isSet); !isSet {
		*p = progress{}
		return
	}
	wire.Int(c, &p.Attempts)
	wire.Int(c, &p.Lapses)
	wire.Int(c, &p.Due)
	wire.Int(c, &p.Expires)
	wire.Int(c, &p.ThrottledSince)
	wire.Int(c, &p.DiedAt)
	wire.String(c, &p.LastError)
}

type startRecord struct {
	jobRef
	Token uint64
	// Session is zero for a pulled job.
	Session uint64
}

func (r *startRecord) code(c *wire.Coder) {
	r.jobRef.code(c)
	wire.Uint(c, &r.Token)
	wire.Fixed(c, &r.Session)
}

type endRecord struct {
	jobRef
	Ending ending
}

func (r *endRecord) code(c *wire.Coder) {
	r.jobRef.code(c)
	wire.Uint(c, &r.Ending)
}

// pageRecord restates the history of the jobs that share a page. Seq is the page's first.
type pageRecord struct {
	jobRef
	Ended   [endings]uint64
	LastEnd shaper.Time
	Keys    []storedKey
}

type storedKey struct {
	Index uint8
	idempotent
}

func (r *pageRecord) code(c *wire.Coder) {
	r.jobRef.code(c)
	for i := range r.Ended {
		wire.Uint(c, &r.Ended[i])
	}
	wire.Int(c, &r.LastEnd)
	wire.List(c, &r.Keys, func(k *storedKey, c *wire.Coder) {
		wire.Uint(c, &k.Index)
		k.Code(c)
		wire.Int(c, &k.ended)
	})
}

// holdRecord restates the hold of a budget, if one is named, or else of a queue or one of its keys.
type holdRecord struct {
	Budget string
	Queue  uint32
	Key    string
	holdState
}

func (r *holdRecord) code(c *wire.Coder) {
	wire.String(c, &r.Budget)
	wire.Uint(c, &r.Queue)
	wire.String(c, &r.Key)
	wire.Int(c, &r.until)
	wire.Bool(c, &r.outage)
	wire.Int(c, &r.strikes)
}

type keyPauseRecord struct {
	Queue  uint32
	Key    string
	Paused bool
}

func (r *keyPauseRecord) code(c *wire.Coder) {
	wire.Uint(c, &r.Queue)
	wire.String(c, &r.Key)
	wire.Bool(c, &r.Paused)
}

// meterRecord restates a meter, and gives it the number by which uses refer to it.
type meterRecord struct {
	ID uint64
	meterName
	Spec shaper.Spec
	Uses []shaper.Use
}

func (r *meterRecord) code(c *wire.Coder) {
	wire.Uint(c, &r.ID)
	wire.String(c, &r.family)
	wire.String(c, &r.key)
	wire.CodeSpec(&r.Spec, c)
	wire.List(c, &r.Uses, codeUse)
}

// useRecord takes from a meter or, with a negative cost, refunds.
type useRecord struct {
	ID uint64
	shaper.Use
}

func (r *useRecord) code(c *wire.Coder) {
	wire.Uint(c, &r.ID)
	codeUse(&r.Use, c)
}

func codeUse(u *shaper.Use, c *wire.Coder) {
	wire.Fixed(c, &u.At)
	wire.Int(c, &u.Cost)
}

// errNewerFormat is what a release says of a log that a later one has written.
var errNewerFormat = spec.Errorf(spec.Unavailable, "the stored data was written by a newer release of Weir: upgrade this program")
