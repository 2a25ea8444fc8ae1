package auth_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/weirq/weir/internal/auth"
)

func TestIdentify(t *testing.T) {
	ring := auth.NewKeyring([]auth.Token{{Name: "shop", Secret: "abc"}, {Name: "clerk", Secret: "abcd"}})
	for header, want := range map[string]string{
		"Bearer abc": "shop", "Bearer abcd": "clerk", "bearer  abc": "shop",
		"": "", "Bearer": "", "Bearer ": "", "Bearer ab": "", "Bearer ABC": "", "abc": "", "Basic abc": "",
	} {
		var got string
		if grant := ring.Identify(header); grant != nil {
			got = grant.Name
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", header, got, want)
		}
	}
}

func TestBadTokensAreNamedWithoutTheirSecret(t *testing.T) {
	read := []auth.Scope{auth.Read}
	for want, token := range map[string]auth.Token{
		"name: is required":   {Secret: "hush", Scopes: read},
		"secret: is required": {Name: "a", Scopes: read},
		"secret: must fit":    {Name: "a", Secret: "hush\n", Scopes: read},
		"scopes: is required": {Name: "a", Secret: "hush"},
		`scopes.1: "write"`:   {Name: "a", Secret: "hush", Scopes: []auth.Scope{auth.Read, "write"}},
		"queues: is empty":    {Name: "a", Secret: "hush", Scopes: read, Queues: []string{}},
		"queues.0:":           {Name: "a", Secret: "hush", Scopes: read, Queues: []string{"*"}},
	} {
		if err := token.Validate(); err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestOnlyLoopbackNamesReachALoopbackListener(t *testing.T) {
	for host, want := range map[string]bool{
		"localhost:8080": true, "LOCALHOST.": true, "127.0.0.1:8080": true, "[::1]:8080": true,
		"other.test": false, "localhost.other.test": false, "127.0.0.1.other.test:8080": false, "0.0.0.0:8080": false,
	} {
		request := &http.Request{Method: http.MethodGet, Host: host}
		if err := auth.CheckBrowser(request, true); (err == nil) != want {
			t.Errorf("%s: got %v", host, err)
		}
		if err := auth.CheckBrowser(request, false); err != nil {
			t.Errorf("%s, on a listener off loopback: %v", host, err)
		}
	}
}
