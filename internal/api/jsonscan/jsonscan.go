// Package jsonscan splits a JSON object into its members, as slices of the
// input. It checks the syntax as encoding/json does, but in one pass and with
// no allocation, which is what lets batches go in at the speed of the disk.
package jsonscan

import (
	"fmt"
	"strings"
)

// MaxDepth is how deeply a member's arrays and objects may nest.
const MaxDepth = 1000

// Members walks the members of one object.
type Members struct {
	// Name, with its quotes, and Value are the present member as it was written.
	Name, Value []byte

	text    []byte
	at      int
	started bool
	err     error
}

// Object starts a walk over text, which must hold one object and nothing else.
func Object(text []byte) Members { return Members{text: text} }

// Err reports why Next returned false, or nil if the object simply ended.
func (m *Members) Err() error { return m.err }

// Next moves to the next member. It must not be called again once it returns false.
func (m *Members) Next() bool {
	first := !m.started
	m.started = true
	if first && !m.expect('{') {
		return false
	}
	if m.accept('}') {
		if m.skipSpace(); m.at < len(m.text) {
			m.fail("the end")
		}
		return false
	}
	if !first && !m.expect(',') {
		return false
	}
	m.skipSpace()
	start := m.at
	if !m.skipString() {
		return false
	}
	m.Name = m.text[start:m.at]
	if !m.expect(':') {
		return false
	}
	m.skipSpace()
	start = m.at
	ok := m.skipValue(0)
	m.Value = m.text[start:m.at:m.at]
	return ok
}

func (m *Members) fail(expected string) bool {
	m.err = fmt.Errorf("expected %s at byte %d", expected, m.at+1)
	return false
}

// peek returns 0, which is valid nowhere in JSON, at the end.
func (m *Members) peek() byte {
	if m.at < len(m.text) {
		return m.text[m.at]
	}
	return 0
}

func (m *Members) skipSpace() {
	for c := m.peek(); c == ' ' || c == '\t' || c == '\r' || c == '\n'; c = m.peek() {
		m.at++
	}
}

// skipOne skips the next byte if it is in set.
func (m *Members) skipOne(set string) bool {
	if strings.IndexByte(set, m.peek()) < 0 {
		return false
	}
	m.at++
	return true
}

func (m *Members) accept(mark byte) bool {
	if m.skipSpace(); m.peek() != mark {
		return false
	}
	m.at++
	return true
}

func (m *Members) expect(mark byte) bool { return m.accept(mark) || m.fail("'"+string(rune(mark))+"'") }

func (m *Members) skipValue(depth int) bool {
	m.skipSpace()
	switch m.peek() {
	case '"':
		return m.skipString()
	case '{':
		return m.skipNested('}', depth+1)
	case '[':
		return m.skipNested(']', depth+1)
	case 't':
		return m.skipWord("true")
	case 'f':
		return m.skipWord("false")
	case 'n':
		return m.skipWord("null")
	default:
		return m.skipNumber()
	}
}

func (m *Members) skipNested(closer byte, depth int) bool {
	if depth > MaxDepth {
		return m.fail(fmt.Sprintf("at most %d levels of nesting", MaxDepth))
	}
	m.at++
	if m.accept(closer) {
		return true
	}
	for {
		if closer == '}' {
			if m.skipSpace(); !m.skipString() || !m.expect(':') {
				return false
			}
		}
		if !m.skipValue(depth) {
			return false
		}
		if !m.accept(',') {
			return m.expect(closer)
		}
	}
}

func (m *Members) skipWord(word string) bool {
	if end := m.at + len(word); end <= len(m.text) && string(m.text[m.at:end]) == word {
		m.at = end
		return true
	}
	return m.fail("a value")
}

func (m *Members) skipNumber() bool {
	m.skipOne("-")
	if !m.skipOne("0") && !m.skipDigits() {
		return m.fail("a value")
	}
	if m.skipOne(".") && !m.skipDigits() {
		return m.fail("a digit")
	}
	if m.skipOne("eE") {
		m.skipOne("+-")
		return m.skipDigits() || m.fail("a digit")
	}
	return true
}

func (m *Members) skipDigits() bool {
	start := m.at
	for c := m.peek(); '0' <= c && c <= '9'; c = m.peek() {
		m.at++
	}
	return m.at > start
}

// endsRun marks the bytes that do not stand for themselves in a string.
var endsRun = func() (table [256]bool) {
	for c := range table {
		table[c] = c < ' ' || c == '"' || c == '\\'
	}
	return table
}()

func (m *Members) skipString() bool {
	if m.peek() != '"' {
		return m.fail("a name in double quotes")
	}
	m.at++
	for {
		text, at := m.text, m.at
		for at < len(text) && !endsRun[text[at]] {
			at++
		}
		m.at = at
		switch m.peek() {
		case '"':
			m.at++
			return true
		case '\\':
			if m.at++; !m.skipEscape() {
				return m.fail(`an escape such as \n or \u00e9`)
			}
		default:
			return m.fail("a closing quote")
		}
	}
}

func (m *Members) skipEscape() bool {
	const hex = "0123456789abcdefABCDEF"
	if !m.skipOne("u") {
		return m.skipOne(`"\/bfnrt`)
	}
	for range 4 {
		if !m.skipOne(hex) {
			return false
		}
	}
	return true
}
