// Package failure words the errors of targets.
package failure

import (
	"log/slog"
	"strings"
	"unicode"
)

// MaxQuote is the most bytes of a receiver's own words that an error keeps.
const MaxQuote = 300

// Error is what happened to a delivery, and what the receiver said about it.
type Error struct {
	summary, quote string
}

// New returns an error that quotes the start of said as one printable line.
func New(summary string, said []byte) *Error {
	quote := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, string(said[:min(len(said), MaxQuote)]))
	return &Error{summary, strings.Join(strings.Fields(quote), " ")}
}

func (e *Error) Error() string {
	if e.quote == "" {
		return e.summary
	}
	return e.summary + ": " + e.quote
}

// LogValue leaves the quote out, since a receiver may repeat the payload.
func (e *Error) LogValue() slog.Value { return slog.StringValue(e.summary) }
