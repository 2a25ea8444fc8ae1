package api_test

import (
	"bytes"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/weirq/weir/internal/api"
	"github.com/weirq/weir/internal/auth"
	"github.com/weirq/weir/queue/spec"
)

var scopes = []auth.Scope{auth.Submit, auth.Work, auth.Read, auth.Admin}

// guarded has the queues sms and mail, a token named for each scope, and an admin token for sms alone.
func guarded(t *testing.T, logger *slog.Logger) *ingress {
	tokens := []auth.Token{{Name: "texter", Secret: "secret-texter", Scopes: []auth.Scope{auth.Admin}, Queues: []string{"sms"}}}
	for _, scope := range scopes {
		tokens = append(tokens, auth.Token{Name: string(scope), Secret: "secret-" + string(scope), Scopes: []auth.Scope{scope}})
	}
	in := serve(t, api.Options{Tokens: tokens, Logger: logger})
	in.as("secret-admin").call("PUT", sms, plain).is(201)
	in.as("secret-admin").call("PUT", "/v1/queues/mail", plain).is(201)
	return in
}

func methodAndPath(operation, queue string) (method, path string) {
	method, path, _ = strings.Cut(operation, " ")
	return method, strings.NewReplacer("{queue}", queue, "{id}", "x", "{lease}", "x", "{budget}", "x").Replace(path)
}

func TestEveryRouteNeedsTheScopeInTheSpec(t *testing.T) {
	t.Parallel()
	in := guarded(t, nil)
	for name, operation := range operations(t) {
		method, path := methodAndPath(name, "absent")
		if len(*operation.Security) == 0 {
			same(t, "is a probe: "+name, path == "/healthz" || path == "/readyz", true)
			in.call(method, path, "").is(200)
			continue
		}
		missing := in.call(method, path, "")
		missing.refused(401, "unauthorized", "Bearer")
		same(t, "challenge", missing.header.Get("WWW-Authenticate"), `Bearer realm="weir"`)
		in.as("secret-admi").call(method, path, "").refused(401, "unauthorized", "not known")

		needs := (*operation.Security)[0]["token"]
		for _, scope := range scopes {
			r := in.as("secret-"+string(scope)).call(method, path, "")
			if len(needs) > 0 && scope != auth.Admin && !slices.Contains(needs, string(scope)) {
				r.refused(403, "forbidden", needs[0])
			} else if r.status == 401 || r.status == 403 || r.status >= 500 {
				t.Errorf("%s with the %s scope: got %s", name, scope, r.content)
			}
		}
	}
}

func TestTokenForOneQueueReachesNoOther(t *testing.T) {
	t.Parallel()
	in := guarded(t, nil)
	admin, texter := in.as("secret-admin"), in.as("secret-texter")
	for name := range operations(t) {
		if !strings.Contains(name, "{") {
			continue
		}
		// Whether another queue exists is not given away either.
		for _, other := range []string{"mail", "absent", "SMS"} {
			method, path := methodAndPath(name, other)
			texter.call(method, path, "").refused(403, "forbidden", "texter")
		}
	}
	admin.call("POST", "/v1/queues/mail/jobs", "").is(202)
	texter.submit("")
	same(t, "queues", texter.queueNames(), []string{"sms"})
	same(t, "grant", read[auth.Grant](texter.call("GET", "/v1/token", "").is(200)), auth.Grant{Name: "texter", Scopes: []auth.Scope{auth.Admin}, Queues: []string{"sms"}})
	if text := string(texter.call("GET", "/metrics", "").is(200).content); strings.Contains(text, `"mail"`) || !strings.Contains(text, `"sms"`) {
		t.Errorf("the metrics are not those of sms alone:\n%s", text)
	}

	must(t, in.client.DeclareBudget(t.Context(), "shared", spec.Budget{Concurrency: 5}))
	for _, link := range []string{`"feeds": "mail"`, `"Feeds": "mail"`, `"feeds": "", "feeds": "mail"`, `"feeds": "mail", "feeds": null`, `"budget": "shared"`} {
		for _, method := range []string{"PUT", "PATCH"} {
			texter.call(method, sms, `{"rate": "1/s", `+link+`}`)
			q := read[spec.Queue](admin.call("GET", sms, "").is(200))
			same(t, "links after "+method+" "+link, q.Feeds+q.Budget, "")
		}
	}
	texter.call("PATCH", sms, `{"feeds": "mail"}`).refused(403, "forbidden", "mail")
	admin.call("PATCH", sms, `{"feeds": "mail", "budget": "shared"}`).is(200)
	texter.call("PUT", sms, `{"rate": "2/s", "feeds": "mail", "budget": "shared"}`).is(200)
}

func TestBrowserWithoutTokenGetsTheSignInPage(t *testing.T) {
	t.Parallel()
	in := guarded(t, nil)
	page := in.call("GET", "/", "", "Accept: text/html").is(401)
	same(t, "page", page.content, in.as("secret-read").call("GET", "/", "").is(200).content)
	script := in.call("GET", "/assets/main.js", "").is(200)
	in.call("GET", "/assets/main.js", "", "If-None-Match: "+script.header.Get("ETag")).is(304)
}

func TestOpenAPIRefusesOtherSites(t *testing.T) {
	t.Parallel()
	in := start(t, plain)
	for name, operation := range operations(t) {
		method, path := methodAndPath(name, "sms")
		if len(*operation.Security) == 0 {
			in.call(method, path, "", "Host: other.test").is(200)
			continue
		}
		in.call(method, path, "", "Host: other.test").refused(403, "forbidden", "other.test", "tokens")
		if method != "GET" {
			in.call(method, path, "", "Sec-Fetch-Site: cross-site").refused(403, "forbidden", "other sites")
			in.call(method, path, "", "Origin: http://other.test").refused(403, "forbidden", "other sites")
		}
	}
	same(t, "depth", in.stats().Depth, 0)
	for _, method := range []string{"GET", "OPTIONS"} {
		r := in.call(method, sms, "", "Origin: http://other.test", "Access-Control-Request-Method: DELETE")
		same(t, "who may read the answer", r.header.Get("Access-Control-Allow-Origin"), "")
	}
	in.submit("", "Origin: http://"+in.addr, "Sec-Fetch-Site: same-origin")
	guarded(t, nil).as("secret-submit").submit("", "Host: weir.test")
}

func TestLogNamesAdminCallsAndNoSecrets(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	in := guarded(t, slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	in.as("secret-texter").submit("secret payload")
	in.as("secret-texter").call("POST", sms+"/pause", "").is(200)
	in.as("secret-wrong").call("POST", sms+"/resume", "").is(401)
	must(t, in.stop())
	if text := log.String(); strings.Contains(text, "secret") || !strings.Contains(text, `/pause" name=sms token=texter`) {
		t.Errorf("log:\n%s", text)
	}
}
