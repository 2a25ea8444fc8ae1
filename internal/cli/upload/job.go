package upload

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/weirq/weir/internal/api/body"
)

// Job is one line of a batch.
type Job struct {
	// Line is where the job is in the user's file.
	Line int
	// BatchLine's Payload, if set, must be one line of JSON. It is sent byte for byte.
	body.BatchLine
	// Problem, if set, refuses the job without sending it.
	Problem error
}

func appendLine(to []byte, line body.BatchLine) []byte {
	payload := line.Payload
	line.Payload = nil
	text, _ := json.Marshal(&line) // strings and numbers always marshal
	if payload == nil {
		return append(append(to, text...), '\n')
	}
	// The payload is spliced in, since the encoder would remove its spaces.
	to = append(to, text[:len(text)-1]...)
	if len(text) > len("{}") {
		to = append(to, ',')
	}
	return append(append(append(to, `"payload":`...), payload...), "}\n"...)
}

// ParseLine reads a line that is already in the form of the batch API.
// What it leaves out comes from defaults.
func ParseLine(text []byte, defaults body.BatchLine) (body.BatchLine, error) {
	line := defaults
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&line); err != nil {
		cause := strings.TrimPrefix(err.Error(), "json: ")
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			cause = fmt.Sprintf("%s cannot be a JSON %s", cmp.Or(wrong.Field, "it"), wrong.Value)
		}
		return line, fmt.Errorf(`not a batch line (%.100s): write it as {"payload": …, "key": "…"}`, cause)
	}
	if (line.Payload == nil) == (line.PayloadBase64 == nil) {
		return line, errors.New(`give either "payload" or "payload_base64"`)
	}
	return line, nil
}
