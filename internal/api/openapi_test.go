package api_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"

	"github.com/weirq/weir/internal/api"
)

var (
	document = sync.OnceValues(func() (*openapi3.T, error) { return openapi3.NewLoader().LoadFromFile("openapi.yaml") })
	router   = sync.OnceValues(func() (routers.Router, error) {
		doc, err := document()
		if err != nil {
			return nil, err
		}
		return gorillamux.NewRouter(doc)
	})
)

// conforms reports how an answer differs from the spec.
func conforms(request *http.Request, r *reply) error {
	if (r.status == 429 || r.status == 503) != (r.header.Get("Retry-After") != "") {
		return errors.New("a 429 or 503 has Retry-After, and nothing else does")
	}
	paths, err := router()
	if err != nil {
		return err
	}
	route, parameters, err := paths.FindRoute(request)
	if err != nil {
		if r.status == 404 || r.status == 405 || request.Method == "HEAD" || strings.HasPrefix(request.URL.Path, "/assets/") {
			return nil
		}
		return err
	}
	return openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: route},
		Status:                 r.status,
		Header:                 r.header,
		Body:                   io.NopCloser(bytes.NewReader(r.content)),
		Options:                &openapi3filter.Options{IncludeResponseStatus: true},
	})
}

// operations returns the spec's, by "METHOD path".
func operations(t *testing.T) map[string]*openapi3.Operation {
	doc, err := document()
	must(t, err)
	all := map[string]*openapi3.Operation{}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			all[method+" "+path] = operation
		}
	}
	return all
}

func TestSpecIsValidAndListsEveryRoute(t *testing.T) {
	doc, err := document()
	must(t, err)
	must(t, doc.Validate(t.Context()))

	documented := []string{"GET /assets/{file}"}
	for name := range operations(t) {
		if name == "GET /" {
			name += "{$}"
		}
		documented = append(documented, name)
	}
	served := api.New(api.Options{}).Operations()
	slices.Sort(documented)
	slices.Sort(served)
	same(t, "routes", served, documented)
}

func TestSpecIsServed(t *testing.T) {
	t.Parallel()
	file, err := os.ReadFile("openapi.yaml")
	must(t, err)
	same(t, "spec", start(t, "").call("GET", "/openapi.yaml", "").is(200).content, file)
}

// Every other test leans on the spec to notice a wrong answer.
func TestSpecRejectsWrongAnswers(t *testing.T) {
	t.Parallel()
	good := start(t, plain).call("GET", sms, "").is(200)
	request, err := http.NewRequest("GET", sms, nil)
	must(t, err)
	must(t, conforms(request, good))
	for right, wrong := range map[string]string{
		`"paused":false`:  `"paused":false,"extra":1`,
		`"offered":0`:     `"offered":0,"extra":1`,
		`"depth":0,`:      ``,
		`"limited_by":""`: `"limited_by":"mood"`,
	} {
		bad := *good
		if bad.content = bytes.Replace(good.content, []byte(right), []byte(wrong), 1); conforms(request, &bad) == nil {
			t.Errorf("the spec allows %q in place of %q", wrong, right)
		}
	}
}
