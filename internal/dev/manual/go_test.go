package manual

import (
	"fmt"
	"go/format"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

// imports are the packages that a snippet may use.
var imports = strings.Fields(`context crypto/rand database/sql encoding/json errors fmt net/http os strings sync/atomic testing time
	github.com/jackc/pgx/v5 github.com/jackc/pgx/v5/pgxpool github.com/stintq/stint/jobs
	github.com/stintq/stint/migrations github.com/stintq/stint/outbound
	github.com/stintq/stint/stinttest github.com/stintq/stint/worker`)

// goFile joins a page's Go snippets, and imports what they use.
func goFile(t *testing.T, page string) string {
	t.Helper()
	head, body := "package app\n", strings.Join(snippets(t, page, "go"), "\n")
	for _, name := range imports {
		if regexp.MustCompile(`\b` + path.Base(strings.TrimSuffix(name, "/v5")) + `\.[A-Z]`).MatchString(body) {
			head += fmt.Sprintf("import %q\n", name)
		}
	}
	return head + body
}

// The tests in docs/testing.md, and those in testdata/tour_test.go, run the code in docs/go.md.
func TestGoAndTestingPages(t *testing.T) {
	t.Parallel()
	tests, more := goFile(t, "docs/testing.md"), read(t, "internal/dev/manual/testdata/tour_test.go")
	cmd := exec.Command("go", "test", "-v", "-count=1", ".")
	cmd.Dir = newModule(t, map[string]string{"app.go": goFile(t, "docs/go.md"), "app_test.go": tests, "tour_test.go": more})
	cmd.Env = append(os.Environ(), "GOWORK=off", "TEST_DATABASE_URL="+testdb.URL(t))
	got := output(t, cmd)
	if passed, want := strings.Count(got, "--- PASS"), strings.Count(tests+more, "\nfunc Test"); passed != want || want == 0 {
		t.Errorf("%d tests passed, of %d:\n%s", passed, want, got)
	}
}

func TestGoSnippetsAreFormatted(t *testing.T) {
	t.Parallel()
	for _, page := range []string{"README.md", "docs/go.md", "docs/testing.md"} {
		for _, snippet := range snippets(t, page, "go") {
			if formatted, err := format.Source([]byte(snippet)); err != nil || string(formatted) != snippet {
				t.Errorf("%s has\n%swant\n%s(%v)", page, snippet, formatted, err)
			}
		}
	}
}
