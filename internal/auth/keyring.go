package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"slices"
	"strings"
)

// Grant is what one caller may do.
type Grant struct {
	// Name is the token's name, or empty where the API is open.
	Name   string  `json:"name"`
	Scopes []Scope `json:"scopes"`
	// Queues is nil if the grant covers every queue.
	Queues []string `json:"queues,omitempty"`
}

// Has reports whether g includes scope.
func (g *Grant) Has(scope Scope) bool {
	return slices.Contains(g.Scopes, scope) || slices.Contains(g.Scopes, Admin)
}

// Covers reports whether g extends to the named queue.
func (g *Grant) Covers(queue string) bool {
	return g.CoversAll() || slices.Contains(g.Queues, queue)
}

// CoversAll reports whether g extends to every queue, present and future.
func (g *Grant) CoversAll() bool { return g.Queues == nil }

// Keyring recognises tokens. The zero value has none, and lets everyone do everything.
type Keyring struct {
	keys []key
}

type key struct {
	digest [sha256.Size]byte
	grant  Grant
}

var everything = Grant{Scopes: allScopes}

// NewKeyring returns a keyring of valid tokens.
func NewKeyring(tokens []Token) Keyring {
	var ring Keyring
	for _, t := range tokens {
		grant := Grant{Name: t.Name, Scopes: t.Scopes, Queues: t.Queues}
		ring.keys = append(ring.keys, key{sha256.Sum256([]byte(t.Secret)), grant})
	}
	return ring
}

// Open reports whether calls need no token.
func (k Keyring) Open() bool { return len(k.keys) == 0 }

// Identify returns the grant for an Authorization header's value, or nil.
// It compares digests, and all of them, so that its time gives away neither a
// secret's bytes nor its length.
func (k Keyring) Identify(authorization string) *Grant {
	if k.Open() {
		return &everything
	}
	scheme, secret, _ := strings.Cut(authorization, " ")
	secret = strings.TrimLeft(secret, " ")
	if !strings.EqualFold(scheme, "Bearer") || secret == "" {
		return nil
	}
	digest := sha256.Sum256([]byte(secret))
	found := -1
	for i := range k.keys {
		found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(digest[:], k.keys[i].digest[:]), i, found)
	}
	if found < 0 {
		return nil
	}
	return &k.keys[found].grant
}
