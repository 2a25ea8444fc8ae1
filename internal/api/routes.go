package api

import (
	"net/http"
	"strings"

	"github.com/weirq/weir/internal/auth"
	"github.com/weirq/weir/internal/dashboard"
	"github.com/weirq/weir/queue/spec"
)

// Two needs that are not scopes of a token.
const (
	noToken  auth.Scope = "no token"
	anyToken auth.Scope = "any token"
)

type route struct {
	method string
	path   string
	needs  auth.Scope
	handle func(*call) error
	// query lists the parameters that the route takes.
	query []string
}

func (s *Server) routes() []route {
	const q = "/v1/queues/{queue}"
	return []route{
		{"POST", q + "/jobs", auth.Submit, s.submit, nil},
		{"POST", q + "/batch", auth.Submit, s.submitBatch, nil},
		{"GET", q + "/jobs/{id}", auth.Read, s.job, nil},
		{"DELETE", q + "/jobs/{id}", auth.Admin, s.cancelJob, nil},

		{"GET", "/v1/queues", auth.Read, s.listQueues, nil},
		{"GET", q, auth.Read, s.getQueue, nil},
		{"PUT", q, auth.Admin, s.putQueue, nil},
		{"PATCH", q, auth.Admin, s.patchQueue, nil},
		{"DELETE", q, auth.Admin, s.deleteQueue, []string{"force"}},
		{"POST", q + "/pause", auth.Admin, s.pause, []string{"key"}},
		{"POST", q + "/resume", auth.Admin, s.resume, []string{"key"}},
		{"POST", q + "/purge", auth.Admin, s.purge, []string{"key"}},
		{"GET", q + "/keys", auth.Read, s.keys, []string{"limit"}},
		{"GET", q + "/history", auth.Read, s.history, []string{"since"}},

		{"GET", q + "/dead", auth.Read, s.listDead, []string{"cursor", "limit"}},
		{"DELETE", q + "/dead", auth.Admin, s.deleteDead, nil},
		{"POST", q + "/dead/replay", auth.Admin, s.replayDead, nil},

		{"POST", q + "/leases", auth.Work, s.lease, nil},
		{"POST", q + "/leases/{lease}/done", auth.Work, s.finishLease, nil},
		{"POST", q + "/leases/{lease}/extend", auth.Work, s.extendLease, nil},
		{"POST", q + "/leases/{lease}/fail", auth.Work, s.failLease, nil},

		{"GET", "/v1/budgets/{budget}", auth.Read, s.getBudget, nil},
		{"PATCH", "/v1/budgets/{budget}", auth.Admin, s.patchBudget, nil},

		{"GET", "/v1/token", anyToken, s.describeToken, nil},
		{"GET", "/healthz", noToken, s.health, nil},
		{"GET", "/readyz", noToken, s.readiness, nil},
		{"GET", "/metrics", auth.Read, s.metrics, nil},
		{"GET", "/openapi.yaml", anyToken, s.openAPI, nil},
		{"GET", "/{$}", noToken, s.dashboardPage, nil}, // checks the token itself
		{"GET", dashboard.AssetPath + "{file}", noToken, s.dashboardAsset, nil},
	}
}

// newMux also claims every other method and path, so that those get problems too.
func (s *Server) newMux() *http.ServeMux {
	mux := http.NewServeMux()
	methods := map[string][]string{}
	for _, rt := range s.routes() {
		mux.Handle(rt.method+" "+rt.path, s.handler(rt))
		methods[rt.path] = append(methods[rt.path], rt.method)
		if rt.method == http.MethodGet {
			methods[rt.path] = append(methods[rt.path], http.MethodHead)
		}
	}
	for path, allowed := range methods {
		mux.Handle(path, s.handler(route{needs: noToken, handle: refuseMethod(strings.Join(allowed, ", "))}))
	}
	mux.Handle("/", s.handler(route{needs: noToken, handle: refusePath}))
	return mux
}

func refuseMethod(allowed string) func(*call) error {
	return func(c *call) error {
		c.w.Header().Set("Allow", allowed)
		return spec.Errorf(wrongMethod, "this path does not take %.20s: use %s", c.r.Method, allowed)
	}
}

func refusePath(c *call) error {
	return spec.Errorf(unknownRoute, "there is nothing at %.200q: /openapi.yaml lists the routes", c.r.URL.Path)
}

func (s *Server) handler(rt route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := s.newCall(w, r)
		defer c.release()
		err := s.admit(c, &rt)
		if err == nil {
			err = rt.handle(c)
		}
		if err != nil {
			c.refuse(s.explain(err))
		} else if rt.needs == auth.Admin {
			s.log.Info("admin call", "call", r.Pattern, "name", c.queue+r.PathValue("budget"), "token", c.grant.Name)
		}
	}
}
