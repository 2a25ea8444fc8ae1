package webhook

import (
	"bytes"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/weirq/weir/jobs/internal/failure"
)

// Shorter pieces than these occur in ordinary replies by chance.
const (
	minPrivateValue = 4
	minPrivateRun   = 6
)

// words are pieces of a target's settings that no error may repeat. Receivers
// often echo the request in an error page, and errors are shown to anyone who
// may read the queue.
type words [][]byte

func privateWords(t Target, u *url.URL, fixed http.Header) words {
	password, _ := u.User.Password()
	values := append([]string{u.User.Username(), password, fixed.Get("Authorization")}, t.Secrets...)
	for _, value := range t.Headers {
		values = append(values, value)
	}
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		_, value, _ := strings.Cut(pair, "=")
		decoded, _ := url.QueryUnescape(value)
		values = append(values, value, decoded)
	}
	var private words
	add := func(word string, least int) {
		if len(word) >= least {
			private = append(private, []byte(word))
		}
	}
	add("?"+u.RawQuery, 2)
	for _, value := range append(values, u.RawQuery) {
		add(value, minPrivateValue)
		// Runs of letters and digits survive JSON, HTML and URL escaping.
		for run := range strings.FieldsFuncSeq(value, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			add(run, minPrivateRun)
		}
	}
	for _, value := range values {
		// What follows a scheme such as Bearer.
		add(value[strings.LastIndexByte(value, ' ')+1:], minPrivateValue)
	}
	return private
}

// withhold returns said, or a note in its place if the part that an error would quote repeats a private word.
func (w words) withhold(said []byte) []byte {
	repeats := slices.ContainsFunc(w, func(word []byte) bool {
		return bytes.Contains(said[:min(len(said), failure.MaxQuote+len(word))], word)
	})
	if repeats {
		return []byte("(not shown, since it repeats the target's query, headers or secret)")
	}
	return said
}
