package jobtext

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"sync"
)

// memberReader is pooled, so that a line of a batch costs no allocation.
type memberReader struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
}

var (
	memberReaders = sync.Pool{New: func() any { return new(memberReader) }}
	// A payload is the sender's own, so only its syntax is checked.
	asWritten = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

// eachMember visits the members of the one JSON object in text. Names, with
// their quotes, and values are slices of text.
func eachMember(text []byte, visit func(name, value []byte)) error {
	r := memberReaders.Get().(*memberReader)
	defer memberReaders.Put(r)
	r.input = *bytes.NewBuffer(text)
	d := &r.decoder
	d.Reset(&r.input, asWritten...)
	if first, err := d.ReadToken(); err != nil || first.Kind() != '{' {
		return errors.New("it does not start with {")
	}
	// What the decoder returns is good only until its next call.
	lastRead := func(v jsontext.Value) []byte {
		end := int(d.InputOffset())
		return text[end-len(v) : end : end]
	}
	for d.PeekKind() == '"' {
		name, err := d.ReadValue()
		if err != nil {
			return located(err)
		}
		name = lastRead(name)
		value, err := d.ReadValue()
		if err != nil {
			return located(err)
		}
		visit(name, lastRead(value))
	}
	if _, err := d.ReadToken(); err != nil {
		return located(err)
	}
	if len(bytes.TrimLeft(text[d.InputOffset():], " \t\r\n")) > 0 {
		return errors.New("more text follows the object")
	}
	return nil
}

// located names a byte and not a path, since a path would quote the payload.
func located(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it ends early")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("at byte %d: %w", syntax.ByteOffset+1, syntax.Err)
	}
	return err
}
