package main

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/stintq/stint/internal/dev/testdb"
)

func scriptBury(ts *testscript.TestScript, _ bool, args []string) {
	pool := testdb.Connect(testOf(ts), ts.Getenv("DATABASE_URL"))
	defer pool.Close()
	testdb.Bury(testOf(ts), pool, args[0], args[1], args[2])
}

func scriptSucceed(ts *testscript.TestScript, _ bool, args []string) {
	pool := testdb.Connect(testOf(ts), ts.Getenv("DATABASE_URL"))
	defer pool.Close()
	testdb.Succeed(testOf(ts), pool, args[0], "null")
}

func TestParseBound(t *testing.T) {
	t.Parallel()
	now := time.Date(2026, 3, 14, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"90m":                           "2026-03-14T09:30:00Z",
		"2026-03-01":                    "2026-03-01T22:59:59.999999Z",
		"2026-03-01 09:30":              "2026-03-01T08:30:00Z",
		"2026-03-01T09:30:00.000001Z":   "2026-03-01T09:30:00.000001Z",
		"2026-03-01 09:30:00.123456-05": "2026-03-01T14:30:00.123456Z", // as psql prints it
		"2026-02-30":                    "",
		"yesterday":                     "",
		"-2h":                           "",
	} {
		if got, err := parseBound(text, true, now); timestamp(got) != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v; want %q", text, timestamp(got), err, want)
		}
	}
}

func TestASheetHasNoFormulaAndNoEscape(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "  =1": "'  =1", "＝1": "'＝1",
		"\t=1": `\t=1`, "a\r\n=1": `a\r\n=1`, "\x1b[2J": `\x1b[2J`, `a,"b";c`: `a,"b";c`, "a;=1; @2": "a;'=1;' @2",
	} {
		var out strings.Builder
		s := newSheet(&out, "number", "text")
		if err := cmp.Or(s.row(-1, text), s.flush()); err != nil {
			t.Fatal(err)
		}
		rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
		if err != nil || len(rows) != 2 || rows[1][0] != "-1" || rows[1][1] != want {
			t.Errorf("%q gave %q, %v; want the cell %q", text, rows, err, want)
		}
	}
}

func TestJSONHasNoControlsAndMeansTheSame(t *testing.T) {
	t.Parallel()
	const text = "é\x1b[2J\u009b2J\u202e\x7f<"
	line, err := jsonLine(text)
	var back string
	if err != nil || strings.ContainsFunc(line, isControl) || json.Unmarshal([]byte(line), &back) != nil || back != text {
		t.Errorf("got %q, %v, which reads back as %q", line, err, back)
	}
}
