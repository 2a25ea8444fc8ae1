package deploy

import (
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/weirq/weir/internal/cli/clitest"
	"github.com/weirq/weir/internal/proctest"
)

const (
	alertsPath    = "prometheus/alerts.yml"
	dashboardPath = "grafana/weir.json"
)

func promtool(t *testing.T, lab *proctest.Lab, args ...string) {
	t.Helper()
	result, err := lab.Run(t.Context(), proctest.Command{Name: "promtool", Executable: proctest.Need(t, "promtool"), Args: args})
	if err != nil || result.Code != 0 {
		t.Errorf("promtool %s: %v\n%s%s", args, err, result.Stdout, result.Stderr)
	}
}

func TestPrometheusAcceptsItsFilesAsMounted(t *testing.T) {
	lab := proctest.New(t)
	s := newStack(t, lab)
	mounts := s.mount("prometheus", s.Services["prometheus"])
	promtool(t, lab, "check", "config", mounts.Replace("/etc/prometheus/prometheus.yml"))
}

func TestAlerts(t *testing.T) {
	cases, err := filepath.Abs("prometheus/alerts_test.yml")
	clitest.Must(t, err)
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, alertsPath), -1) {
		if !strings.Contains(read(t, cases), "- alertname: "+alert[1]+"\n") {
			t.Errorf("no case makes %s fire", alert[1])
		}
	}
	promtool(t, proctest.New(t), "test", "rules", cases)
}

func TestDashboardQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	clitest.Must(t, json.Unmarshal([]byte(read(t, dashboardPath)), &dashboard))
	type rule struct{ Alert, Expr string }
	var rules []rule
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, rule{"Panel", strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	if len(rules) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	text, err := yaml.Marshal(rules)
	clitest.Must(t, err)
	lab := proctest.New(t)
	path, err := lab.WriteFile("panels.yml", "groups:\n- name: panels\n  rules:\n  "+strings.ReplaceAll(string(text), "\n", "\n  "))
	clitest.Must(t, err)
	promtool(t, lab, "check", "rules", "--lint=none", path)
}

// checkMetrics scrapes the servers as Prometheus would, and looks for each
// metric that the alerts and the dashboard name, with the labels that they match on.
func checkMetrics(t *testing.T, token string, servers ...string) {
	t.Helper()
	var exported string
	for _, server := range servers {
		exported += scrape(t, server, token)
	}
	selector, matcher := regexp.MustCompile(`(weir_\w*[a-z])\b(\{[^}]*\})?`), regexp.MustCompile(`(\w+)=`)
	for _, path := range []string{alertsPath, dashboardPath} {
		selectors := selector.FindAllStringSubmatch(read(t, path), -1)
		if len(selectors) == 0 {
			t.Errorf("%s names no metric", path)
		}
		for _, s := range selectors {
			series := regexp.MustCompile(`(?m)^` + s[1] + `[{ ].*`).FindString(exported)
			if series == "" {
				t.Errorf("%s names %s, which is not exported", path, s[1])
			}
			for _, label := range matcher.FindAllStringSubmatch(s[2], -1) {
				if !strings.Contains(series, label[0]) {
					t.Errorf("%s matches on %s, which %q lacks", path, label[1], series)
				}
			}
		}
	}
}

func scrape(t *testing.T, server, token string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server+"/metrics", nil)
	clitest.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	clitest.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("scraping %s: %s, error %v", server, response.Status, err)
	}
	return string(text)
}
