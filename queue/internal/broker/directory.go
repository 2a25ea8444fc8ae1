package broker

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	directoryName    = "WEIR-DIRECTORY"
	directorySubject = "weir.directory."
)

// Entry names a queue or a budget in the directory.
type Entry struct{ Kind, Name string }

func (e Entry) subject() string { return directorySubject + e.Kind + "." + e.Name }

// GroupOf returns the group that the directory has for e, or "". The directory
// exists only once something has been placed outside the default group.
func (c *Conn) GroupOf(ctx context.Context, e Entry) (string, error) {
	stream, err := c.js.Stream(ctx, directoryName)
	var message *jetstream.RawStreamMsg
	if err == nil {
		// The stream allows no direct reads, so this comes from its leader and is never stale.
		message, err = stream.GetLastMsgForSubject(ctx, e.subject())
	}
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound), errors.Is(err, jetstream.ErrMsgNotFound):
		return "", nil
	case err != nil:
		return "", err
	}
	return string(message.Data), nil
}

// SetGroup records the group of e.
func (c *Conn) SetGroup(ctx context.Context, e Entry, group string) error {
	_, err := c.openStream(ctx, jetstream.StreamConfig{
		Name: directoryName, Description: "Weir: the group of each queue and budget", Subjects: []string{directorySubject + ">"},
		MaxMsgsPerSubject: 1, MaxBytes: firstBound,
	})
	if err == nil {
		_, err = c.js.Publish(ctx, e.subject(), []byte(group))
	}
	return classify(err)
}
