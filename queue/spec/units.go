package spec

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Duration is a [time.Duration] that reads and writes as text, such as "1m30s".
type Duration time.Duration

func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(string(text), " ", "")))
	if err != nil {
		return fmt.Errorf("%.40q is not a duration: write a number and a unit, such as 500ms, 30s, 5m or 24h", text)
	}
	*d = Duration(parsed)
	return nil
}

// UnmarshalJSON also takes a bare number, so that 0 works and 30 is told that it needs a unit.
func (d *Duration) UnmarshalJSON(data []byte) error { return d.UnmarshalText(scalarText(data)) }

// Size is a number of bytes. It reads from a number or from text such as "64MiB",
// and writes as a number.
type Size int64

func (s Size) String() string { return humanize.IBytes(uint64(max(s, 0))) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Size) UnmarshalText(text []byte) error {
	// A comma could be a decimal mark or a separator of thousands.
	parsed, err := humanize.ParseBytes(string(text))
	if err != nil || parsed > math.MaxInt64 || strings.Contains(string(text), ",") {
		return fmt.Errorf("%.40q is not a size: write bytes, or a number and a unit such as 64MiB or 1.5GB", text)
	}
	*s = Size(parsed)
	return nil
}

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Size) UnmarshalJSON(data []byte) error { return s.UnmarshalText(scalarText(data)) }

// MarshalJSON implements [json.Marshaler].
func (s Size) MarshalJSON() ([]byte, error) { return strconv.AppendInt(nil, int64(s), 10), nil }

// scalarText returns a JSON string's content, and any other value as it is written.
func scalarText(data []byte) []byte {
	var text string
	if json.Unmarshal(data, &text) == nil {
		return []byte(text)
	}
	return data
}
