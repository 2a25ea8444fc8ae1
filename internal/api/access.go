package api

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/weirq/weir/internal/auth"
	"github.com/weirq/weir/queue/spec"
)

var (
	errNoToken    = spec.Errorf(unauthorized, "this API needs a token: send the header Authorization: Bearer SECRET")
	errWrongToken = spec.Errorf(unauthorized, "the token is not known: send the secret of one of the ingress's tokens, as Authorization: Bearer SECRET")
)

// admit decides whether a call reaches its handler.
func (s *Server) admit(c *call, rt *route) error {
	if rt.needs == noToken {
		return nil
	}
	if s.overConnected(c.r) {
		c.w.Header().Set("Connection", "close")
		return errConnections
	}
	if err := s.authorize(c, rt.needs); err != nil {
		return err
	}
	if c.queue != "" && rt.method != http.MethodPut {
		if err := spec.ValidateName("queue", c.queue); err != nil {
			return spec.Errorf(spec.NoQueue, "there is no such queue, since the %v", err)
		}
	}
	if c.r.URL.RawQuery != "" {
		return c.parseQuery(rt)
	}
	return nil
}

func (s *Server) authorize(c *call, needs auth.Scope) error {
	if s.keyring.Open() {
		if err := auth.CheckBrowser(c.r, s.loopback); err != nil {
			return s.forbid("%v", err)
		}
	}
	credentials := c.r.Header.Get("Authorization")
	c.grant = s.keyring.Identify(credentials)
	switch {
	case c.grant == nil:
		s.unauthorized.Add(1)
		c.w.Header().Set("WWW-Authenticate", `Bearer realm="weir"`)
		if credentials == "" {
			return errNoToken
		}
		return errWrongToken
	case needs != anyToken && !c.grant.Has(needs):
		return s.forbid("token %q lacks the %s scope: add it to the token's scopes, or use another token", c.grant.Name, needs)
	case c.queue != "":
		return s.checkQueue(c, c.queue)
	}
	return nil
}

func (s *Server) forbid(format string, args ...any) error {
	s.forbidden.Add(1)
	return spec.Errorf(forbidden, format, args...)
}

func (s *Server) checkQueue(c *call, name string) error {
	if c.grant.Covers(name) {
		return nil
	}
	return s.forbid("token %q does not cover queue %.70q: add it to the token's queues, or use another token", c.grant.Name, name)
}

func (s *Server) checkBudgets(c *call) error {
	if c.grant.CoversAll() {
		return nil
	}
	return s.forbid("token %q covers only some queues, and a budget is shared: use a token with no list of queues", c.grant.Name)
}

// checkLinks keeps a token for some queues from reaching others through
// settings: by watching one with feeds, or by joining a budget and using it up.
func (s *Server) checkLinks(c *call, settings []byte) error {
	if c.grant.CoversAll() {
		return nil
	}
	var asked map[string]json.RawMessage
	if json.Unmarshal(settings, &asked) != nil {
		return spec.Errorf(spec.Invalid, "the settings must be a JSON object, such as {\"rate\": \"100/s\"}")
	}
	// A queue that cannot be read has no links to keep.
	current, _ := s.client.Queue(c.r.Context(), c.queue)
	for key, value := range asked {
		var name string
		if json.Unmarshal(value, &name) != nil || name == "" {
			continue
		}
		var err error
		switch key = strings.ToLower(key); {
		case key == "feeds" && name != current.Feeds:
			err = s.checkQueue(c, name)
		case key == "budget" && name != current.Budget:
			err = s.checkBudgets(c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// parseQuery refuses parameters that a write does not know: a purge with a
// misspelt key must not purge everything.
func (c *call) parseQuery(rt *route) (err error) {
	if c.query, err = url.ParseQuery(c.r.URL.RawQuery); err != nil {
		return spec.Errorf(malformed, "the query string cannot be read: percent-encode its values")
	}
	for name, values := range c.query {
		known := slices.Contains(rt.query, name)
		switch {
		case known && len(values) > 1:
			return spec.Errorf(spec.Invalid, "the query parameter %s is given %d times: give it once", name, len(values))
		case known || rt.method == http.MethodGet:
		case len(rt.query) == 0:
			return spec.Errorf(spec.Invalid, "this call takes no query parameters, but got %.40q: its options are headers or the body, as /openapi.yaml shows", name)
		default:
			return spec.Errorf(spec.Invalid, "the query parameter %.40q is unknown: this call takes %s", name, strings.Join(rt.query, ", "))
		}
	}
	return nil
}

func (s *Server) describeToken(c *call) error { return c.reply(http.StatusOK, c.grant) }
