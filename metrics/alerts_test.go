package metrics_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// matches returns the groups of each match, and fails the test if there is none.
func matches(t *testing.T, pattern, text string) [][]string {
	t.Helper()
	found := regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
	if len(found) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return found
}

// promtool tests the rules on made-up series. This ties those to the real ones.
func TestRulesAndManualNameRealMetrics(t *testing.T) {
	t.Parallel()
	pool := busy(t)
	testdb.Exec(t, pool, `SELECT stint.configure_queue('mail', '{"paused": true}')`)
	page := scrape(t, exporter(pool), "stint_up 1")
	for _, use := range matches(t, `[^:\w](stint_\w+)(?:\{([^}]*)\})?`, readFile(t, "alerts.yml")) {
		matches(t, `(?m)^`+use[1]+`\b.*`+regexp.QuoteMeta(use[2]), page)
	}
	manual := readFile(t, "../docs/monitoring.md")
	for _, metric := range matches(t, `# TYPE (\w+)`, page) {
		matches(t, "`"+metric[1]+"`", manual)
	}
}

func TestEachAlertIsTestedAndLinksToASection(t *testing.T) {
	t.Parallel()
	tests, manual := readFile(t, "testdata/alerts_test.yml"), readFile(t, "../docs/monitoring.md")
	for _, rule := range strings.Split(readFile(t, "alerts.yml"), "- alert: ")[1:] {
		name, _, _ := strings.Cut(rule, "\n")
		matches(t, `alertname: `+name+`\n`, tests)
		matches(t, `alertname: `+name+`,.*exp_alerts: \[\]`, tests)
		matches(t, "`"+name+"`", manual)
		link := matches(t, `runbook_url: \S+/(docs/\w+\.md)#(\S+)`, rule)[0]
		matches(t, `(?im)^#+ `+strings.ReplaceAll(link[2], "-", " ")+`$`, readFile(t, "../"+link[1]))
	}
}
