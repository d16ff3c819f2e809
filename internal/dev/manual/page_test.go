package manual

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stintq/stint/internal/dev/testdb"
)

// binDir is where the command is built.
var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "stint-manual"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	testdb.Main(m)
}

const root = "../../.."

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, name))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pages(t *testing.T) []string {
	t.Helper()
	found, err := fs.Glob(os.DirFS(root), "docs/*.md")
	if err != nil || len(found) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	return append(found, "README.md")
}

type block struct {
	page, language, text string
	line                 int
}

func (b block) String() string { return fmt.Sprintf("%s:%d", filepath.Base(b.page), b.line) }

var fenced = regexp.MustCompile("(?ms)^ *(?:```|~~~)([^\n]*)\n(.*?)^ *(?:```|~~~)$")

func blocks(t *testing.T, page string) (found []block) {
	t.Helper()
	text := read(t, page)
	for _, at := range fenced.FindAllStringSubmatchIndex(text, -1) {
		found = append(found, block{page, text[at[2]:at[3]], text[at[4]:at[5]], 1 + strings.Count(text[:at[0]], "\n")})
	}
	return found
}

// snippets returns a page's fenced blocks in one language.
func snippets(t *testing.T, page, language string) (found []string) {
	t.Helper()
	for _, b := range blocks(t, page) {
		if b.language == language {
			found = append(found, b.text)
		}
	}
	if len(found) == 0 {
		t.Fatalf("%s has no %s", page, language)
	}
	return found
}

func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// newModule makes a user's module with these files, which gets stint from this clone.
func newModule(t *testing.T, files map[string]string) string {
	t.Helper()
	clone, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	_, requirements, _ := strings.Cut(read(t, "go.mod"), "\n")
	files["go.mod"] = fmt.Sprintf("module example.com/app\n%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", requirements, "github.com/stintq/stint", clone)
	files["go.sum"] = read(t, "go.sum")
	return newFolder(t, files)
}

func newFolder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	text, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, text)
	}
	return string(text)
}

// runSQL runs a snippet. The rows that it shows, in comments that start with "--  ", must come out.
func runSQL(t *testing.T, url, snippet string) (rows string) {
	t.Helper()
	var want string
	for _, row := range captures(`(?m)^--  (.*\n)`, snippet) {
		want += regexp.MustCompile(` +\| +`).ReplaceAllString(row, "|")
	}
	if rows = psql(t, url, snippet); !strings.Contains("\n"+rows, "\n"+want) {
		t.Errorf("%sgave\n%s", snippet, rows)
	}
	return rows
}

func expect(t *testing.T, db testdb.DB, query, want string) {
	t.Helper()
	if got := testdb.Value[string](t, db, query); got != want {
		t.Errorf("%s\ngave %s, want %s", query, got, want)
	}
}

var endsStatement = regexp.MustCompile(`;( +--.*)?\n`)

// psql returns a script's rows. A downloaded Postgres has no psql, and the statements are then sent as it sends them.
func psql(t *testing.T, url, script string) string {
	t.Helper()
	if path, err := exec.LookPath("psql"); err == nil {
		cmd := exec.Command(path, "-X", "-qAt", "-v", "ON_ERROR_STOP=1", url)
		cmd.Stdin = strings.NewReader(script)
		return output(t, cmd)
	}
	conn, err := pgconn.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(context.Background())
	var statement, rows string
	for line := range strings.Lines(script) {
		if statement += line; !endsStatement.MatchString(line) || strings.Count(statement, "$$")%2 == 1 {
			continue
		}
		results, err := conn.Exec(t.Context(), statement).ReadAll()
		if err != nil {
			t.Fatalf("%s%v", statement, err)
		}
		for _, result := range results {
			for _, row := range result.Rows {
				rows += string(bytes.Join(row, []byte("|"))) + "\n"
			}
		}
		statement = ""
	}
	return rows
}
