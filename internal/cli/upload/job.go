package upload

import (
	"encoding/json"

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
