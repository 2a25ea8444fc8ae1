// Package auth decides who may call the HTTP API: holders of tokens or, where
// there are none, anyone but a web page from another site.
package auth

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/weirq/weir/queue/spec"
)

// Scope is a kind of call that a token may make.
type Scope string

// The scopes. Admin includes the other three.
const (
	Submit Scope = "submit"
	Work   Scope = "work"
	Read   Scope = "read"
	Admin  Scope = "admin"
)

var allScopes = []Scope{Submit, Work, Read, Admin}

// UnmarshalText reads a scope in any letter case.
func (s *Scope) UnmarshalText(text []byte) error {
	*s = Scope(strings.ToLower(string(text)))
	return nil
}

// Token is one entry of the config file's tokens.
type Token struct {
	// Name stands for the token in logs and refusals.
	Name   string  `json:"name"`
	Secret string  `json:"secret"`
	Scopes []Scope `json:"scopes"`
	// Queues limits the token to these queues. Nil means all.
	Queues []string `json:"queues"`
}

// Validate returns the first problem with t, as a [*spec.FieldError] that never holds the secret.
func (t Token) Validate() error {
	switch {
	case t.Name == "" || len(t.Name) > 64 || strings.ContainsFunc(t.Name, unicode.IsControl):
		return problem("is required: write up to 64 characters that say who holds the token", "name")
	case t.Secret == "":
		return problem("is required: make one with `openssl rand -hex 32`", "secret")
	case strings.ContainsFunc(t.Secret, func(r rune) bool { return r <= ' ' || r > '~' }):
		return problem("must fit in an Authorization header: use printable ASCII, with no space or line break", "secret")
	case len(t.Scopes) == 0:
		return problem("is required: list one or more of submit, work, read and admin", "scopes")
	case t.Queues != nil && len(t.Queues) == 0:
		return problem("is empty: name a queue, or leave the list out to allow every queue", "queues")
	}
	for i, scope := range t.Scopes {
		if !slices.Contains(allScopes, scope) {
			return problem(fmt.Sprintf("%.40q is unknown: use submit, work, read or admin", scope), "scopes", strconv.Itoa(i))
		}
	}
	for i, name := range t.Queues {
		if err := spec.ValidateName("queue", name); err != nil {
			return problem(err.Error()+"; leave the list out to allow every queue", "queues", strconv.Itoa(i))
		}
	}
	return nil
}

func problem(text string, path ...string) error {
	return &spec.FieldError{Path: path, Problem: text}
}
