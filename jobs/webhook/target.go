package webhook

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// DefaultTimeout is the Timeout of a [Target] that sets none.
const DefaultTimeout = 30 * time.Second

// Target says where jobs are posted and how replies are read. Only URL is required.
type Target struct {
	// URL is an http or https address. A user and password in it are sent as Basic authentication.
	URL string
	// Timeout bounds one delivery, from connecting to the end of the reply.
	Timeout time.Duration
	// Secrets sign each delivery as Standard Webhooks specifies. To rotate,
	// list the new and the old one until the receiver has changed over.
	Secrets []string
	// Headers are added to every delivery.
	Headers map[string]string
	// ThrottleOn lists further replies that mean "slow down". It is tried first.
	ThrottleOn []Match
	// DeadOn lists the replies that mean the job is wrong. Nil is 400, 413, 415
	// and 422; an empty list is none.
	DeadOn []Match
}

// Match describes replies. A zero field matches any.
type Match struct {
	Status int `json:"status"`
	// Body is text that occurs in the first 64 KiB of the reply, in the same letter case.
	Body string `json:"body"`
}

// SettingError is a problem with one setting of a [Target]. It never holds a secret.
type SettingError struct {
	// Path leads to the setting in the words of the config file, such as throttle_on, 0.
	Path    []string
	Problem string
}

func (e *SettingError) Error() string { return strings.Join(e.Path, ".") + ": " + e.Problem }

func at(err error, path ...string) error { return &SettingError{Path: path, Problem: err.Error()} }

// Validate returns the first problem with t, as a [*SettingError].
func (t Target) Validate() error {
	if _, err := parseURL(t.URL); err != nil {
		return at(err, "url")
	}
	if t.Timeout < 0 {
		return at(errors.New("must be above zero"), "timeout")
	}
	if _, err := newSigner(t.Secrets); err != nil {
		return at(err, "secret")
	}
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(t.Headers)) {
		if err := validateHeader(name, t.Headers[name]); err != nil {
			return at(err, "headers", name)
		}
		if seen[strings.ToLower(name)] {
			return at(errors.New("given twice, in different letter case: keep one"), "headers", name)
		}
		seen[strings.ToLower(name)] = true
	}
	if err := validateMatches("throttle_on", t.ThrottleOn); err != nil {
		return err
	}
	return validateMatches("dead_on", t.DeadOn)
}

func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case strings.Contains(text, " "):
		return nil, errors.New("holds a space: remove it, or write it as %20")
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("is not an http or https address: write one such as http://127.0.0.1:9000/send")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return nil, errors.New("has a port out of range: use 1 to 65535")
	}
	return u, nil
}

func validateHeader(name, value string) error {
	lower := strings.ToLower(name)
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return errors.New("is not a valid header name: use letters, digits and -")
	case !httpguts.ValidHeaderFieldValue(value):
		return errors.New("holds a line break or another control character: remove it")
	case lower == "host" && (value == "" || !httpguts.ValidHostHeader(value)):
		return errors.New("is not a host name")
	case lower == "content-type":
		return errors.New("each job keeps the Content-Type that it was submitted with: set it there")
	case slices.Contains(reservedHeaders, lower):
		return errors.New("is set by Weir: remove it")
	}
	return nil
}

var reservedHeaders = []string{
	"connection", "content-length", "expect", "transfer-encoding", "upgrade",
	"weir-job-id", "weir-queue", "weir-attempt", "weir-key",
	"webhook-id", "webhook-timestamp", "webhook-signature",
}

func validateMatches(setting string, matches []Match) error {
	for i, m := range matches {
		switch {
		case m == Match{}:
			return at(errors.New("would match every reply: give a status, a body or both"), setting, strconv.Itoa(i))
		case m.Status != 0 && (m.Status < 200 || m.Status > 599):
			return at(fmt.Errorf("status %d is out of range: use 200 to 599", m.Status), setting, strconv.Itoa(i))
		}
	}
	return nil
}

// fixedHeaders returns the headers that every delivery carries, Host included.
func (t Target) fixedHeaders(u *url.URL) http.Header {
	fixed := http.Header{"Host": {u.Host}, "User-Agent": {"Weir"}}
	if u.User != nil {
		password, _ := u.User.Password()
		fixed.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	for name, value := range t.Headers {
		fixed.Set(name, value)
	}
	return fixed
}
