package deploy

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"bankbalance/internal/testkit"
)

type alert struct {
	Alert, Expr string
	Annotations map[string]string
}

func alerts(t *testing.T) []alert {
	t.Helper()
	var file struct{ Groups []struct{ Rules []alert } }
	testkit.Must(t, yaml.Unmarshal([]byte(read(t, "deploy/prometheus/alerts.yml")), &file))
	return file.Groups[0].Rules
}

// dashboardQueries returns the panels' queries, with Grafana's variables filled in.
func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	testkit.Must(t, json.Unmarshal([]byte(read(t, "deploy/grafana/dashboards/balancer.json")), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$__rate_interval", "1m", "$__range", "15m").Replace(target.Expr))
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	return queries
}

func TestAlertsFireAndAreSilentWhenTheyShould(t *testing.T) {
	t.Parallel()
	testkit.NeedRealKafka(t)
	dir := testkit.Path("deploy/prometheus")
	output(t, command(dir, nil, "promtool", "check", "config", "prometheus.yml"))
	output(t, command(dir, nil, "promtool", "test", "rules", "alerts_test.yml"))
	for _, a := range alerts(t) {
		if !strings.Contains(read(t, "deploy/prometheus/alerts_test.yml"), `{alertname="`+a.Alert+`"}`) {
			t.Errorf("no test shows %s firing", a.Alert)
		}
	}
}

func TestAlertsLinkToTheRunbook(t *testing.T) {
	t.Parallel()
	for _, a := range alerts(t) {
		page, anchor, _ := strings.Cut(a.Annotations["runbook_url"], "#")
		var anchors []string
		for _, heading := range regexp.MustCompile(`(?m)^#+ (.+)$`).FindAllStringSubmatch(read(t, page), -1) {
			words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
			anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
		}
		if !slices.Contains(anchors, anchor) {
			t.Errorf("%s links to #%s, but %s has only %v", a.Alert, anchor, page, anchors)
		}
	}
}

func TestGrafanaIsGivenTheDashboard(t *testing.T) {
	t.Parallel()
	testkit.NeedRealKafka(t)
	s := newStack(t, composeConfig(t, ""), "")
	folder := find(t, `path: (\S+)`, read(t, "deploy/grafana/provisioning/dashboards/balancer.yml"))
	for path, want := range map[string]string{
		"/etc/grafana/provisioning": "deploy/grafana/provisioning",
		folder:                      "deploy/grafana/dashboards",
		s.services["grafana"].Environment["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]: "deploy/grafana/dashboards/balancer.json",
	} {
		if got := s.rewrite("grafana", path); got != testkit.Path(want) {
			t.Errorf("Grafana's %s is %s, not %s", path, got, want)
		}
	}
}

var (
	modifiers = regexp.MustCompile(`\b(by|without|on|ignoring) \([^)]*\)|\[[^\]]*\]|\boffset \w+`)
	// A term is a function with its bracket, an operator, or a metric's name with its labels.
	term = regexp.MustCompile(`\b[a-z]\w*(\{[^}]*\})?( *\()?`)
)

// selectors returns the series that a query names.
func selectors(query string) []string {
	return slices.DeleteFunc(term.FindAllString(modifiers.ReplaceAllString(query, ""), -1), func(s string) bool {
		return strings.HasSuffix(s, "(") || slices.Contains([]string{"and", "or", "unless"}, s)
	})
}

func TestSelectorsAreFound(t *testing.T) {
	t.Parallel()
	got := selectors(`sum by (le) (rate(a_total{x="y"}[1m] offset 5m)) > 2 or (up unless ignoring (state) b)`)
	if want := []string{`a_total{x="y"}`, "up", "b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// wantQueriesAnswered asks a Prometheus that scrapes a healthy job.
func wantQueriesAnswered(t *testing.T, prometheus string) {
	t.Helper()
	wantSeries := func(query string, some bool) {
		testkit.Eventually(t, func() error {
			_, body, err := testkit.Get(prometheus + "/api/v1/query?query=" + url.QueryEscape(query))
			if err == nil && (!strings.Contains(body, `"status":"success"`) || strings.Contains(body, `"result":[]`) == some) {
				return fmt.Errorf("%s gives %s", query, body)
			}
			return err
		})
	}
	queries := dashboardQueries(t)
	for _, query := range queries {
		wantSeries(query, true)
	}
	_, rules, err := testkit.Get(prometheus + "/api/v1/rules")
	testkit.Must(t, err)
	for _, a := range alerts(t) {
		if queries = append(queries, a.Expr); !strings.Contains(rules, a.Alert) {
			t.Errorf("Prometheus has not loaded %s", a.Alert)
		}
	}
	for _, query := range queries {
		for _, s := range selectors(query) {
			wantSeries(s, true)
		}
	}
	wantSeries(`ALERTS{alertname!="BalancerStateDiskFilling"}`, false) // this machine's disk may well be filling
}
