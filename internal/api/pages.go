package api

import (
	"context"
	_ "embed"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/weirq/weir/internal/auth"
	"github.com/weirq/weir/internal/dashboard"
	"github.com/weirq/weir/queue/spec"
)

//go:embed openapi.yaml
var openAPISpec []byte

func (s *Server) openAPI(c *call) error {
	c.send(http.StatusOK, yamlType, openAPISpec)
	return nil
}

func (s *Server) health(c *call) error {
	c.send(http.StatusOK, textType, []byte("ok\n"))
	return nil
}

const readinessTimeout = 2 * time.Second

func (s *Server) readiness(c *call) error {
	if s.draining.Err() != nil {
		return errDraining
	}
	ctx, cancel := context.WithTimeout(c.r.Context(), readinessTimeout)
	defer cancel()
	if err := s.client.Ready(ctx); ctx.Err() != nil {
		return spec.Errorf(spec.Unavailable, "the broker did not answer within %s: check that it runs and can be reached", readinessTimeout)
	} else if err != nil {
		return err
	}
	c.send(http.StatusOK, textType, []byte("ready\n"))
	return nil
}

// dashboardPage gives a browser with no token the page along with its 401. The
// page holds no data: it asks for a token, and sends it with its calls to the API.
func (s *Server) dashboardPage(c *call) error {
	switch err := s.authorize(c, auth.Read); {
	case err == nil:
		dashboard.ServePage(c.w, http.StatusOK)
	case errors.Is(err, errNoToken) && strings.Contains(c.r.Header.Get("Accept"), "text/html"):
		dashboard.ServePage(c.w, http.StatusUnauthorized)
	default:
		return err
	}
	return nil
}

func (s *Server) dashboardAsset(c *call) error {
	if !dashboard.ServeAsset(c.w, c.r, c.r.PathValue("file")) {
		return refusePath(c)
	}
	return nil
}
