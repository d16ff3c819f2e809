package handler

import (
	"strings"
	"testing"
)

func FuzzParseStatement(f *testing.F) {
	for _, seed := range []string{
		`post_to_ledger`, `"A ""b""".c`, `SELECT $2->>'id', $1;`, `SELECT $a$ $1; $a$ -- $3`, `/* /* ; */ */ SELECT E'\'$1', a$1`,
		`SELECT 1; COMMIT`, `; ;`, `SELECT '`, `SELECT $99999999999999999999`, "SELECT \xff\x00",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		s, err := ParseStatement(sql)
		if err != nil {
			return
		}
		if len(s.parameters) > 2 || strings.Count(s.text, "::jsonb)") < len(s.parameters) {
			t.Errorf("%q became %q, with parameters %v", sql, s.text, s.parameters)
		}
		if _, err := ParseStatement(sql + "\n;\nSELECT 2"); err == nil {
			t.Errorf("%q hides a second statement", sql)
		}
	})
}
