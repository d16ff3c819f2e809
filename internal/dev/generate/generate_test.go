package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/jackc/pgx/v5/pgconn"
)

func function(name, arguments, body string) *fstest.MapFile {
	return &fstest.MapFile{Data: []byte("CREATE OR REPLACE FUNCTION stint." + name + "(" + arguments + ")\nLANGUAGE sql " + body + ";\n")}
}

func TestFunctionsComeBeforeViewsAndGrantsLast(t *testing.T) {
	t.Parallel()
	got, err := functionsMigration(fstest.MapFS{
		"sql/views/a.sql":       {Data: []byte("CREATE OR REPLACE VIEW stint.a;\n")},
		"sql/functions/x/c.sql": {Data: []byte("\ufeffCREATE OR REPLACE FUNCTION stint.c()\r\nLANGUAGE sql;\r\n\r\n")},
		"sql/functions/y/b.sql": function("b", "", ""),
	}, "migrations/2_functions.sql")
	want := regexp.MustCompile(`(?s)stint\.b\(.*Begin\nCREATE OR REPLACE FUNCTION stint\.c\(\)\nLANGUAGE sql;\n-- .*stint\.a;\n-- .*_apply_grants\(\);\n$`)
	if err != nil || !want.Match(got) {
		t.Errorf("got %v and:\n%s", err, got)
	}
}

func TestAMigrationHasOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	root := fstest.MapFS{}
	generate := func(file, want string) {
		t.Helper()
		text, err := functionsMigration(root, file)
		if err != nil {
			t.Fatal(err)
		}
		root[file] = &fstest.MapFile{Data: text}
		var got []string
		for _, m := range regexp.MustCompile(`(?m)^(CREATE|DROP) .*?stint\.(\w+)`).FindAllStringSubmatch(string(text), -1) {
			got = append(got, m[1]+" "+m[2])
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s has %q, want %s", file, got, want)
		}
	}
	for _, name := range []string{"body", "gone", "same", "wider"} {
		root["sql/functions/x/"+name+".sql"] = function(name, "", "")
	}
	generate("migrations/2_functions.sql", "CREATE body, CREATE gone, CREATE same, CREATE wider")

	root["sql/functions/x/body.sql"], root["sql/functions/x/wider.sql"] = function("body", "", "STABLE"), function("wider", "n integer", "")
	delete(root, "sql/functions/x/gone.sql")
	for range 2 {
		generate("migrations/4_functions.sql", "CREATE body, DROP wider, CREATE wider, DROP gone")
	}

	root["sql/functions/x/gone.sql"] = function("gone", "", "")
	generate("migrations/6_functions.sql", "CREATE gone")
}

func TestNormalizeDropsWhatVariesAndKeepsFunctionBodies(t *testing.T) {
	t.Parallel()
	const function = "CREATE FUNCTION f() AS $$\n-- Why.\nBEGIN\n    SET work_mem = 1;\nEND $$;\n"
	got := string(normalize([]byte("--\n-- PostgreSQL database dump\n--\n\n\\restrict abc\n\n" +
		"-- Dumped from database version 15.1\n-- Dumped by pg_dump version 17.2\n\nSET transaction_timeout = 0;\n\n" +
		"--\n-- Name: f(); Type: FUNCTION; Schema: stint; Owner: -\n--\n\n" + function + "\n\n\\unrestrict abc\n")))
	if _, body, _ := strings.Cut(got, "\n\n"); body != function {
		t.Errorf("got:\n%s", got)
	}
}

func TestErrorNamesTheFileAndLine(t *testing.T) {
	t.Parallel()
	const script = "-- 00002_functions.sql\n-- sql/functions/a.sql\né;\n-- sql/functions/b.sql\n  SELEC 1;\n-- sql/functions/c.sql\n"
	before, _, _ := strings.Cut(script, "SELEC")
	cause := &pgconn.PgError{Position: int32(len([]rune(before))) + 1}
	err := locate(cause, script)
	if !errors.Is(err, cause) || !strings.HasPrefix(err.Error(), "sql/functions/b.sql: ") || !strings.HasSuffix(err.Error(), "\tSELEC 1;") {
		t.Errorf("got %q", err)
	}
}

func TestCheckFindsStaleFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"db/kept.sql.go", "db/gone.sql.go", "sql/queries/kept.sql", toolsFile} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte("old"), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	if compare("db/kept.sql.go", []byte("old"), 0) != nil || compare("db/kept.sql.go", []byte("new"), 0) == nil {
		t.Error("compare does not tell a current file from a stale one")
	}
	pin := func(text string) func() error {
		return func() error { return os.WriteFile(toolsFile, []byte(text), 0o644) }
	}
	seals := map[string]bool{}
	for _, change := range []func() error{
		pin("require github.com/sqlc-dev/sqlc v1.31.1"),
		pin("require github.com/sqlc-dev/sqlc v1.32.0"),
		pin("require github.com/sqlc-dev/sqlc v1.32.0\nreplace github.com/sqlc-dev/sqlc => example.com/sqlc v1.32.0"),
		func() error { return os.WriteFile("db/batch.go", []byte("new"), 0o644) },
		func() error { return os.WriteFile("sql/queries/kept.sql", []byte("new"), 0o644) },
		func() error { return os.WriteFile("db/kept.sql.go", []byte("new"), 0o644) },
		func() error { return writeQueries(t.Context(), "true") },
	} {
		err := change()
		sum, sealErr := seal(os.DirFS("."))
		if err := errors.Join(err, sealErr); err != nil || seals[string(sum)] {
			t.Fatalf("change %d left the seal as it was, or failed: %v", len(seals), err)
		}
		seals[string(sum)] = true
	}
	if left, _ := filepath.Glob("db/*.sql.go"); len(left) != 1 || filepath.Base(left[0]) != "kept.sql.go" {
		t.Errorf("db holds %v, want only kept.sql.go", left)
	}
}
