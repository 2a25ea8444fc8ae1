package broker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

const (
	logPrefix  = "WEIR_"
	logSubject = "weir.log."
	// firstBound is small, since the broker reserves all of it. The keeper asks for more as it needs it.
	firstBound = 8 << 20
	// MaxReadFrames is the most that [Log.Read] may be asked for.
	MaxReadFrames = 2048
)

var (
	// ErrOvertaken means that another process has written to the log, or that the log is gone.
	ErrOvertaken = errors.New("another process has taken over the log")
	// ErrNoRoom means that the broker has no storage to give.
	ErrNoRoom = errors.New("the broker's storage is full")
)

// The codes by which JetStream says that it is out of storage.
var noRoomCodes = []jetstream.ErrorCode{
	10002, // the account's resources
	10023, // the cluster's resources
	10047, // the server's max_file_store
	10077, // the stream's bound, or the disk
	10122, // the account's limit on one stream
}

// Log is a group's write-ahead log: one bounded stream, to which only the keeper appends.
type Log struct {
	conn    *Conn
	name    string
	subject string
	stream  jetstream.Stream

	replicated bool
	// lastRead is how long the last read took, in nanoseconds.
	lastRead atomic.Int64
}

// LogState is where a log begins and ends, and how large it may grow.
type LogState struct {
	First, Last uint64
	Bound       int64
}

// OpenLog creates the group's log if there is none.
func (c *Conn) OpenLog(ctx context.Context, group string) (*Log, LogState, error) {
	l := &Log{conn: c, name: logPrefix + group, subject: logSubject + group}
	stream, err := c.openStream(ctx, jetstream.StreamConfig{
		Name: l.name, Description: "Weir: the log of one group of queues", Subjects: []string{l.subject},
		MaxBytes: firstBound, AllowDirect: true,
	})
	if err != nil {
		return nil, LogState{}, err
	}
	l.stream, l.replicated = stream, stream.CachedInfo().Config.Replicas > 1
	return l, stateOf(stream.CachedInfo()), nil
}

// openStream creates a stream that refuses when it is full and never drops, or gives one more replicas.
func (c *Conn) openStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := hedge(ctx, usualPause, func(ctx context.Context) (jetstream.Stream, error) { return c.js.Stream(ctx, config.Name) })
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		config.Storage, config.Discard, config.Replicas = jetstream.FileStorage, jetstream.DiscardNew, c.replicas
		stream, err = c.js.CreateStream(ctx, config)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open stream %s with %d replicas: %w", config.Name, c.replicas, classify(err))
	}
	if config = stream.CachedInfo().Config; config.Replicas < c.replicas {
		config.Replicas = c.replicas
		if stream, err = c.js.UpdateStream(ctx, config); err != nil {
			return nil, fmt.Errorf("cannot give stream %s %d replicas: %w", config.Name, c.replicas, classify(err))
		}
	}
	return stream, nil
}

func stateOf(info *jetstream.StreamInfo) LogState {
	return LogState{First: info.State.FirstSeq, Last: info.State.LastSeq, Bound: max(info.Config.MaxBytes, 0)}
}

func classify(err error) error {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && slices.Contains(noRoomCodes, api.ErrorCode) {
		return fmt.Errorf("%w: %s", ErrNoRoom, api.Description)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("%w: %w", ErrOvertaken, err)
	}
	return err
}

// info uses a handle of its own, since a shared one caches without a lock.
func (l *Log) info(ctx context.Context) (*jetstream.StreamInfo, error) {
	stream, err := l.conn.js.Stream(ctx, l.name)
	if err != nil {
		return nil, classify(err)
	}
	return stream.CachedInfo(), nil
}

// State asks the broker where the log ends.
func (l *Log) State(ctx context.Context) (LogState, error) {
	info, err := l.info(ctx)
	if err != nil {
		return LogState{}, err
	}
	if info.Cluster != nil && info.Config.Replicas > 1 && info.Cluster.Leader == "" {
		return LogState{}, errors.New("the log's replicas have no leader")
	}
	return stateOf(info), nil
}

// Append stores frame as message seq, if the log ends just before that. After
// any error but [ErrOvertaken] the outcome is unknown, and the same call may be repeated.
func (l *Log) Append(ctx context.Context, seq uint64, frame []byte) (err error) {
	if l.replicated {
		_, err = hedge(ctx, usualPause, func(ctx context.Context) (struct{}, error) { return struct{}{}, l.tryAppend(ctx, seq, frame) })
	} else {
		err = l.tryAppend(ctx, seq, frame)
	}
	if e := l.conn.embedded; errors.Is(err, context.DeadlineExceeded) && e != nil && e.log.diskFilled.Load() {
		return fmt.Errorf("%w: the disk of the data directory ran out of room", ErrNoRoom)
	}
	return err
}

func (l *Log) tryAppend(ctx context.Context, seq uint64, frame []byte) error {
	_, err := l.conn.js.Publish(ctx, l.subject, frame, jetstream.WithExpectLastSequence(seq-1), jetstream.WithRetryAttempts(0))
	if errors.Is(err, jetstream.ErrNoStreamResponse) {
		if _, gone := l.info(ctx); errors.Is(gone, ErrOvertaken) {
			return gone
		}
	}
	const wrongLastSequence, wrongLastSequenceInFlight = 10071, 10164
	api, _ := errors.AsType[*jetstream.APIError](err)
	if api == nil || api.ErrorCode != wrongLastSequence && api.ErrorCode != wrongLastSequenceInFlight {
		return classify(err)
	}
	// An earlier try may have been stored after all.
	stored, readErr := l.stream.GetMsg(ctx, seq)
	switch {
	case readErr == nil && bytes.Equal(stored.Data, frame):
		return nil
	case readErr == nil:
		return ErrOvertaken
	}
	// A replica that lags has no such message yet. A log that has moved on, or back, is not this keeper's.
	if state, stateErr := l.State(ctx); stateErr == nil && (state.Last > seq || state.Last < seq-1) {
		return ErrOvertaken
	}
	return err
}

// Frame is one message of the log.
type Frame struct {
	Seq  uint64
	Data []byte
}

// Read returns up to count frames, of about size bytes in all, from the first
// that is at or after seq. It fails if there are none, or the replica that answers lags.
func (l *Log) Read(ctx context.Context, seq uint64, count, size int) ([]Frame, error) {
	pause := longestPause
	if l.replicated {
		// Any replica may be asked, so while one is frozen a third of all reads are lost, and each holds up deliveries.
		pause = min(max(3*time.Duration(l.lastRead.Load()), shortestPause), longestPause)
	}
	return hedge(ctx, pause, func(ctx context.Context) ([]Frame, error) {
		began := time.Now()
		frames, err := l.tryRead(ctx, seq, count, size)
		if err == nil {
			l.lastRead.Store(int64(time.Since(began)))
		}
		return frames, err
	})
}

func (l *Log) tryRead(ctx context.Context, seq uint64, count, size int) ([]Frame, error) {
	messages, err := jetstreamext.GetBatch(ctx, l.conn.js, l.name, count, jetstreamext.GetBatchSeq(seq), jetstreamext.GetBatchMaxBytes(size))
	if err != nil {
		return nil, err
	}
	var frames []Frame
	for message, err := range messages {
		if err != nil {
			return nil, err
		}
		// A message lost on the way must not pass for a gap in the log.
		if n := len(frames); n > 0 && message.Sequence != frames[n-1].Seq+1 {
			break
		}
		frames = append(frames, Frame{Seq: message.Sequence, Data: message.Data})
	}
	if len(frames) == 0 {
		// The iterator ends without an error when ctx does.
		return nil, jetstreamext.ErrNoMessages
	}
	return frames, nil
}

// Trim discards the frames before seq.
func (l *Log) Trim(ctx context.Context, seq uint64) error {
	// To JetStream a sequence of 0 or 1 means everything.
	if seq <= 1 {
		return nil
	}
	return l.stream.Purge(ctx, jetstream.WithPurgeSequence(seq))
}

// Resize sets the log's bound, and returns it. It stays well above what is stored
// now, since a log that takes no write can be neither trimmed nor claimed.
func (l *Log) Resize(ctx context.Context, bound int64) (int64, error) {
	info, err := l.info(ctx)
	if err != nil {
		return 0, err
	}
	info.Config.MaxBytes = max(bound, min(info.Config.MaxBytes, int64(info.State.Bytes)+firstBound))
	_, err = l.conn.js.UpdateStream(ctx, info.Config)
	return info.Config.MaxBytes, classify(err)
}

// Groups lists the groups that have a log.
func (c *Conn) Groups(ctx context.Context) ([]string, error) {
	var groups []string
	names := c.js.StreamNames(ctx, jetstream.WithStreamListSubject(logSubject+"*"))
	for name := range names.Name() {
		if group, ok := strings.CutPrefix(name, logPrefix); ok {
			groups = append(groups, group)
		}
	}
	return groups, names.Err()
}
