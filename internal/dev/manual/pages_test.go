//go:build unix

package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/stintq/stint/internal/dev/testdb"
)

// elsewhere names what runs the blocks that need more than a runner gives. Each takes all of a
// page's blocks in that language.
var elsewhere = map[string]string{
	"README.md go":             "TestREADME",
	"README.md sh":             "TestREADME",
	"README.md sql":            "TestREADME",
	"docs/coming-from.md sql":  "TestMovingALiveQueue",
	"docs/any-language.md sql": "TestAcknowledgeAsTheManualShows, in e2e/deploy",
	"docs/deployment.md sql":   "TestRolesNeedNoSuperuser",
	"docs/go.md go":            "TestGoAndTestingPages",
	"docs/install.md sh":       ".ci/install, but for the Docker commands, as the page says",
	"docs/monitoring.md yaml":  "TestPrometheusAcceptsItsConfig",
	"docs/runbook.md sql":      "TestRunbookQueriesFindSomethingForAReader, in inspect",
	"docs/sql.md sql":          "TestSQLPageRuns",
	"docs/testing.md go":       "TestGoAndTestingPages",
}

// runners take every other block, by its language.
var runners = map[string]func(*testing.T, block){
	"console": runShell,
	"go":      findExcerpt,
	"sh":      runShell,
	"sql":     runOnDeadLetters,
	"yaml":    checkConfig,
}

// onlyMake matches a block of make commands. They are exempt: they run the project's own checks, for many minutes.
var onlyMake = regexp.MustCompile(`^((\$ )?make .*\n)+$`)

// A block that is only output or a diagram is fenced as text. Any other must be run by something.
func TestEveryBlockIsRun(t *testing.T) {
	t.Parallel()
	for _, page := range pages(t) {
		for _, b := range blocks(t, page) {
			if b.language == "text" || elsewhere[page+" "+b.language] != "" || onlyMake.MatchString(b.text) {
				continue
			}
			t.Run(b.String(), func(t *testing.T) {
				t.Parallel()
				run := runners[b.language]
				if run == nil {
					t.Fatalf("no test runs a block fenced %q: give it a runner, or fence it as text if it is only output", b.language)
				}
				run(t, b)
			})
		}
	}
}

// findExcerpt wants a Go block to stand word for word in excerpts_test.go or in an example, where it is run.
func findExcerpt(t *testing.T, b block) {
	flush := func(code string) string { return regexp.MustCompile(`(?m)^\t+`).ReplaceAllString("\n"+code, "") }
	sources := read(t, "internal/dev/manual/excerpts_test.go") + read(t, "examples/flows/order.go") + read(t, "examples/flows/flows_test.go")
	if !strings.Contains(flush(sources), flush(b.text)) {
		t.Errorf("no test in excerpts_test.go has\n%s", b.text)
	}
}

func runOnDeadLetters(t *testing.T, b block) {
	if got := runSQL(t, withDeadLetters(t), b.text); regexp.MustCompile(`not_found|needs_force|not_finished`).MatchString(got) {
		t.Errorf("%sgave\n%s", b.text, got)
	}
}

// withDeadLetters returns the database that the pages speak of: 812 to 819 are dead letters of charges.
func withDeadLetters(t *testing.T) string {
	t.Helper()
	url := testdb.URL(t)
	pool := testdb.Connect(t, url)
	testdb.Exec(t, pool, `SELECT setval('stint._job_ids', 811);
		SELECT stint.enqueue('charges', jsonb_build_object('order_id', n)) FROM generate_series(1, 8) AS n;
		SELECT stint.configure_queue('charges', '{"owner": "payments"}');
		CREATE FUNCTION post_to_ledger(jsonb) RETURNS void LANGUAGE sql AS ''`)
	testdb.Bury(t, pool, "charges", "exhausted", "charge order {id}: status 503")
	return url
}

func checkConfig(t *testing.T, b block) {
	cmd := exec.Command(stint(t), "work", "--check")
	cmd.Dir = configFolder(t, b.text)
	cmd.Env = append(os.Environ(), "WEBHOOK_SECRET="+strings.Repeat("c2VjcmV0", 6), "API_TOKEN=token")
	output(t, cmd)
}

// configFolder holds a stint.yaml, and the programs that the manual's files name.
func configFolder(t *testing.T, config string) string {
	t.Helper()
	const program = "#!/bin/sh\n"
	return newFolder(t, map[string]string{"stint.yaml": config, "thumbnail.sh": program, "tools/thumbnail.sh": program})
}

// CI has promtool. Without it, only the YAML and the rules' file are checked.
func TestPrometheusAcceptsItsConfig(t *testing.T) {
	t.Parallel()
	for _, text := range snippets(t, "docs/monitoring.md", "yaml") {
		var config struct {
			Rules []string `yaml:"rule_files"`
		}
		if err := yaml.Unmarshal([]byte(text), &config); err != nil || len(config.Rules) != 1 {
			t.Fatalf("%shas the rules %q (%v), want one file", text, config.Rules, err)
		}
		dir := newFolder(t, map[string]string{"prometheus.yml": text, config.Rules[0]: read(t, "metrics/"+config.Rules[0])})
		if promtool, err := exec.LookPath("promtool"); err == nil {
			output(t, exec.Command(promtool, "check", "config", filepath.Join(dir, "prometheus.yml")))
		}
	}
}
