package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestReleasedMigrationsAreUnchanged(t *testing.T) {
	t.Parallel()
	root := os.DirFS("../../..")
	functions, err := functionsMigration(root, functionsFile)
	if err == nil {
		err = checkFrozen(root, functionsFile, functions)
	}
	if err != nil {
		t.Error(err)
	}
}

func TestAChangeToAReleasedMigrationIsRefused(t *testing.T) {
	t.Parallel()
	list := fmt.Appendf(nil, "%x  migrations/1.sql\n%[1]x  migrations/2.sql\n", sha256.Sum256([]byte("old")))
	for _, c := range []struct{ first, write, text, refused string }{
		{"old", "migrations/2.sql", "old", ""},
		{"old", "migrations/3.sql", "new", ""},
		{"old", "migrations/2.sql", "new", "migrations/2.sql is released"},
		{"new", "migrations/3.sql", "new", "migrations/1.sql is released"},
	} {
		root := fstest.MapFS{frozenFile: {Data: list}, "migrations/1.sql": {Data: []byte(c.first)}, "migrations/2.sql": {Data: []byte("old")}}
		err := checkFrozen(root, c.write, []byte(c.text))
		if (err == nil) != (c.refused == "") || !strings.Contains(fmt.Sprint(err), c.refused) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
