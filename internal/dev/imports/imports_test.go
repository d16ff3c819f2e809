// Package imports_test holds the direction of imports between the module's packages.
package imports_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/stintq/stint/"

var engineParts = []string{"claim", "slots", "execute", "settle", "upkeep"}

func under(pkg string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") })
}

// enginePart is "" for a package outside the engine's parts.
func enginePart(pkg string) string {
	for _, part := range engineParts {
		if under(pkg, "internal/engine/"+part) {
			return part
		}
	}
	return ""
}

// brokenRule returns the rule that forbids one package to import another, or "".
func brokenRule(from, to string) string {
	switch {
	case under(from, "internal/engine") && enginePart(to) != "" && enginePart(to) != enginePart(from):
		return "only worker wires the engine's parts together; they meet in callbacks"
	case under(to, "internal/cli") && !under(from, "cmd", "internal/cli", "e2e", "bench"):
		return "only the command and its tests use internal/cli"
	case under(to, "internal/dev") && !under(from, "internal/dev", "e2e", "bench"):
		return "only tests and generators use internal/dev"
	case under(to, "internal/flowtext") && !under(from, "cmd", "dashboard"):
		return "only the command and the dashboard use internal/flowtext"
	// db has sqlc's queries, and imports nothing of ours.
	case under(from, "internal", "db") && !under(from, "internal/cli", "internal/dev", "internal/flowtext") && !under(to, "internal", "db"):
		return "the library's internal packages import no public one"
	case under(from, "jobs") && !under(to, "internal", "db"), under(from, "jobs") && under(to, "internal/engine"):
		return "a program that only enqueues links no worker"
	}
	return ""
}

// Test files are left out: they may import anything.
func TestImportsGoOneWay(t *testing.T) {
	t.Parallel()
	root, checked := os.DirFS("../../.."), 0
	err := fs.WalkDir(root, ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "testdata", "node_modules"}, entry.Name()):
			return fs.SkipDir
		case path.Ext(file) != ".go" || strings.HasSuffix(file, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(root, file)
		if err != nil {
			return err
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), file, source, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range parsed.Imports {
			if to, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); ours {
				checked++
				if rule := brokenRule(path.Dir(file), to); rule != "" {
					t.Errorf("%s imports %s, but %s", file, to, rule)
				}
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}

func TestEachRuleRefusesSomething(t *testing.T) {
	t.Parallel()
	for _, edge := range [][2]string{
		{"internal/engine/claim", "internal/engine/slots"}, {"internal/engine/job", "internal/engine/settle"},
		{"dashboard", "internal/cli/duration"}, {"stinttest", "internal/dev/testdb"}, {"cmd/stint", "internal/dev/surface"},
		{"internal/store", "jobs"}, {"internal/engine/execute", "worker"}, {"jobs", "worker"}, {"jobs", "internal/engine/job"},
	} {
		if brokenRule(edge[0], edge[1]) == "" {
			t.Errorf("%s may import %s", edge[0], edge[1])
		}
	}
}
