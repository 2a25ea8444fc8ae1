package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirq/weir/internal/auth"
	"github.com/weirq/weir/queue/spec"
)

// call is one request being served. Calls are pooled, so nothing may keep one,
// or a body read through one, after its handler returns.
type call struct {
	exchange
	// scratch holds a small body and then a small reply. It is not charged to the
	// memory allowance, so that a flood of large bodies leaves small jobs alone.
	scratch [4 << 10]byte
}

type exchange struct {
	w     http.ResponseWriter
	r     *http.Request
	queue string
	query url.Values
	grant *auth.Grant

	memory   *allowance
	charged  int64
	bodyRead bool
}

var calls = sync.Pool{New: func() any { return new(call) }}

func (s *Server) newCall(w http.ResponseWriter, r *http.Request) *call {
	c := calls.Get().(*call)
	c.exchange = exchange{w: w, r: r, queue: r.PathValue("queue"), memory: &s.memory}
	return c
}

func (c *call) release() {
	if c.charged > 0 {
		c.memory.give(c.charged)
	}
	c.exchange = exchange{}
	calls.Put(c)
}

// charge counts n bytes against the server's memory until the call ends.
func (c *call) charge(n int) error {
	if !c.memory.take(int64(n)) {
		return errMemory
	}
	c.charged += int64(n)
	return nil
}

// bodyLimit is the size of the largest body of some kind, and the refusal of a larger one.
type bodyLimit struct {
	bytes    int
	exceeded *spec.Error
}

func limitBody(bytes int, what, cure string) bodyLimit {
	return bodyLimit{bytes, spec.Errorf(spec.TooLarge, "%s is over the limit of %s: %s", what, spec.Size(bytes), cure)}
}

var (
	jsonLimit = limitBody(maxJSONBytes, "the body", "split the call into several")

	errEncoded  = spec.Errorf(encoded, "the body has a Content-Encoding, which Weir neither undoes nor passes on: send it uncompressed")
	errSlowBody = spec.Errorf(timeout, "the request did not arrive within %s, and nothing was stored: send it again, faster or in smaller parts", bodyTimeout)
	errCutBody  = spec.Errorf(malformed, "the body was cut short, and nothing was stored: send it again")
)

// readBody charges memory as bytes arrive, not as Content-Length promises them,
// so that a client cannot hold much more than it has sent.
func (c *call) readBody(limit bodyLimit) ([]byte, error) {
	if c.r.ContentLength > int64(limit.bytes) {
		return nil, limit.exceeded
	}
	if coding := c.r.Header["Content-Encoding"]; len(coding) > 0 && !strings.EqualFold(coding[0], "identity") {
		return nil, errEncoded
	}
	// One spare byte lets the last read see the end, or the excess.
	most := limit.bytes + 1
	if c.r.ContentLength >= 0 {
		most = int(c.r.ContentLength) + 1
	}
	data := c.scratch[:0]
	for {
		if len(data) == cap(data) {
			size := min(4*cap(data), most)
			if err := c.charge(size - int(c.charged)); err != nil {
				return nil, err
			}
			data = append(make([]byte, 0, size), data...)
		}
		n, err := c.r.Body.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		switch {
		case len(data) >= most:
			return nil, limit.exceeded
		case err == io.EOF:
			c.bodyRead = true
			return data, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, errSlowBody
		case err != nil:
			return nil, errCutBody
		}
	}
}

// readText reads a body that a person's editor or shell may have saved.
func (c *call) readText(limit bodyLimit) ([]byte, error) {
	data, err := c.readBody(limit)
	// Every byte order mark starts at 0xEF or above; other bodies skip the copy.
	if err != nil || len(data) == 0 || data[0] < 0xEF {
		return data, err
	}
	if err := c.charge(2 * len(data)); err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

// readJSON returns a body of valid JSON. An empty body reads as {}.
func (c *call) readJSON() ([]byte, error) {
	data, err := c.readText(jsonLimit)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return []byte("{}"), nil
	}
	// The copy outlives the call, as the client may need it to.
	var valid json.RawMessage
	if err := json.Unmarshal(data, &valid); err != nil {
		return nil, spec.Errorf(malformed, "the body is not JSON (%v): send one object, with its keys and text in double quotes", err)
	}
	return valid, nil
}

// decode reads a JSON body strictly.
func decode[T any](c *call) (T, error) {
	var value T
	data, err := c.readJSON()
	if err == nil {
		err = spec.Decode(data, &value)
	}
	return value, err
}

var errNullChoice = spec.Errorf(spec.Invalid, "null does not say which jobs are meant: name them, or send no body to mean all")

// decodeChoice reads a body that narrows a call to some jobs. Null is what a
// script's unset variable becomes, so it must not pass for "all".
func decodeChoice[T any](c *call) (T, error) {
	var value T
	data, err := c.readJSON()
	if err != nil {
		return value, err
	}
	if err := spec.Decode(data, &value); err != nil {
		return value, err
	}
	var members map[string]*json.RawMessage
	if json.Unmarshal(data, &members) != nil || members == nil || slices.Contains(slices.Collect(maps.Values(members)), nil) {
		return value, errNullChoice
	}
	return value, nil
}

// number returns a query parameter, or fallback if it is absent.
func (c *call) number(name string, fallback, least, most int64) (int64, error) {
	text := c.query.Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least || n > most {
		return 0, spec.Errorf(spec.Invalid, "%s %.40q is out of range: use a whole number from %d to %d", name, text, least, most)
	}
	return n, nil
}

// Header values that every response shares instead of allocating.
var (
	jsonType    = []string{"application/json"}
	problemType = []string{"application/problem+json"}
	textType    = []string{"text/plain; charset=utf-8"}
	yamlType    = []string{"application/yaml"}
)

func (c *call) send(status int, contentType []string, content []byte) {
	c.renewWriteDeadline()
	c.w.Header()["Content-Type"] = contentType
	c.w.WriteHeader(status)
	_, _ = c.w.Write(content) // It fails only if the client has gone.
}

// renewWriteDeadline keeps time spent waiting from counting against a slow reader.
func (c *call) renewWriteDeadline() {
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(writeTimeout))
}

// reply sends value as JSON. Unlike a submit's answer it may hold users' text,
// which no cache should keep and no browser should guess the type of.
func (c *call) reply(status int, value any) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	c.w.Header().Set("Cache-Control", "no-store")
	c.w.Header().Set("X-Content-Type-Options", "nosniff")
	c.send(status, jsonType, append(content, '\n'))
	return nil
}

// answer replies with a client call's result, or returns its error.
func (c *call) answer(value any, err error) error {
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, value)
}

// acknowledge replies with no content, or returns err.
func (c *call) acknowledge(err error) error {
	if err == nil {
		c.renewWriteDeadline()
		c.w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// orEmpty keeps a nil slice from being written as null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
