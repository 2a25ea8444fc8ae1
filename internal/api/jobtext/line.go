package jobtext

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/spec"
)

// field is a member of a [body.BatchLine].
type field int

const (
	payloadField field = iota
	base64Field
	contentTypeField
	keyField
	delayField
	ttlField
	priorityField
	costField
	idempotencyKeyField
)

var fieldNames = [...]string{"payload", "payload_base64", "content_type", "key", "delay", "ttl", "priority", "cost", "idempotency_key"}

var (
	errNoPayload   = spec.Errorf(spec.Invalid, `the line has no payload: write {"payload": <JSON>} or {"payload_base64": "…"}`)
	errTwoPayloads = spec.Errorf(spec.Invalid, "the line has both payload and payload_base64: keep one")
)

// line holds each field's JSON, as written.
type line [len(fieldNames)][]byte

// ParseLine fills in r from one line of a batch. A JSON payload stays a slice of
// the line, so its bytes are exactly those sent, and cost no allocation.
func ParseLine(text []byte, r *jobs.Request) error { return new(line).parse(text, r) }

// OverDefaults checks a line as [ParseLine] does, and takes what it leaves out from defaults.
func OverDefaults(text []byte, defaults body.BatchLine) (body.BatchLine, error) {
	var values line
	var r jobs.Request
	if err := values.parse(text, &r); err != nil {
		return defaults, err
	}
	merged := defaults
	if merged.Payload, merged.Cost = values[payloadField], cmp.Or(r.Cost, defaults.Cost); merged.Payload == nil {
		merged.PayloadBase64 = append([]byte{}, r.Payload...)
	}
	for f, to := range [...]*string{
		contentTypeField: &merged.ContentType, keyField: &merged.Key, delayField: &merged.Delay,
		ttlField: &merged.TTL, priorityField: &merged.Priority, idempotencyKeyField: &merged.IdempotencyKey,
	} {
		if to != nil && isSet(values[f]) {
			written, _ := scalarText(values[f]) // parse has checked it
			*to = string(written)
		}
	}
	return merged, nil
}

func (values *line) parse(text []byte, r *jobs.Request) error {
	var misnamed error
	err := eachMember(text, func(name, value []byte) {
		switch f := fieldNamed(name); {
		case misnamed != nil:
		case f < 0:
			misnamed = spec.Errorf(spec.Invalid, "the key %.40s is unknown: put the job's own data under payload; the keys of a line are %s", name, strings.Join(fieldNames[:], ", "))
		case values[f] != nil:
			misnamed = spec.Errorf(spec.Invalid, "%s is given twice: keep one", fieldNames[f])
		default:
			values[f] = value
		}
	})
	if err != nil {
		return spec.Errorf(body.Malformed, `the line is not one JSON object (%v): write each job on a line of its own, as {"payload": <JSON>}, with double quotes and no spare comma`, err)
	}
	if misnamed != nil {
		return misnamed
	}

	switch hasBase64 := isSet(values[base64Field]); {
	case values[payloadField] == nil && !hasBase64:
		return errNoPayload
	case values[payloadField] != nil && hasBase64:
		return errTwoPayloads
	case !hasBase64:
		r.Payload, r.ContentType = values[payloadField], "application/json"
	}
	for f := base64Field; int(f) < len(values); f++ {
		if !isSet(values[f]) {
			continue
		}
		if err := f.set(r, values[f]); err != nil {
			return spec.Errorf(spec.Invalid, "%s: %v", fieldNames[f], err)
		}
	}
	return nil
}

func isSet(value []byte) bool { return value != nil && string(value) != "null" }

// fieldNamed takes a JSON string in any letter case, and returns -1 if it names no field.
func fieldNamed(quoted []byte) field {
	for f, name := range fieldNames {
		if string(quoted[1:len(quoted)-1]) == name {
			return field(f)
		}
	}
	name, _ := scalarText(quoted)
	return field(slices.Index(fieldNames[:], strings.ToLower(string(name))))
}

func (f field) set(r *jobs.Request, value []byte) error {
	text, err := scalarText(value)
	if err != nil {
		return err
	}
	switch f {
	case base64Field:
		if r.Payload, err = base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(text, "=\r\n")); err != nil || value[0] != '"' {
			return errors.New("not base64: use the standard alphabet, with + and /, in quotes")
		}
	case contentTypeField:
		r.ContentType = string(text)
	case keyField:
		r.Key = string(text)
	case delayField:
		return SetDelay(r, string(text))
	case ttlField:
		return SetTTL(r, string(text))
	case priorityField:
		return r.Priority.UnmarshalText(text)
	case costField:
		return SetCost(r, string(text))
	case idempotencyKeyField:
		return SetIdempotencyKey(r, string(text))
	}
	return nil
}

// scalarText returns the content of a valid JSON string, or a number as it is written.
func scalarText(value []byte) ([]byte, error) {
	switch first := value[0]; {
	case first == '-' || '0' <= first && first <= '9':
		return value, nil
	case first != '"':
		return nil, errors.New("expected text in quotes, or a number")
	case !utf8.Valid(value):
		return nil, errors.New("not UTF-8: save the file as UTF-8")
	case bytes.IndexByte(value, '\\') < 0:
		return value[1 : len(value)-1], nil
	}
	var text string
	err := json.Unmarshal(value, &text)
	return []byte(text), err
}
