package main

import (
	"io/fs"
	"os"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestWrittenSQLFitsIn120Columns(t *testing.T) {
	t.Parallel()
	root := os.DirFS("../../..")
	frozen, err := fs.ReadFile(root, frozenFile)
	if err != nil {
		t.Fatal(err)
	}
	for _, pattern := range []string{
		"sql/functions/*/*.sql", "sql/views/*.sql", "sql/queries/*.sql", "internal/schema/*.sql", "migrations/*_tables.sql",
	} {
		files, err := fs.Glob(root, pattern)
		if err != nil || len(files) == 0 {
			t.Fatalf("found no %s: %v", pattern, err)
		}
		for _, file := range files {
			if strings.Contains(string(frozen), file) {
				continue
			}
			text, err := fs.ReadFile(root, file)
			if err != nil {
				t.Fatal(err)
			}
			for i, line := range strings.Split(string(text), "\n") {
				if width := utf8.RuneCountInString(strings.TrimSuffix(line, "\r")); width > 120 {
					t.Errorf("%s:%d has %d columns; break it to fit in 120", file, i+1, width)
				}
			}
		}
	}
}
