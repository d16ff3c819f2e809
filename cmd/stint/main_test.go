package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/localpg"
	"github.com/stintq/stint/internal/schema"
)

// suite lets testdb stop its server before testscript exits.
type suite struct{ m *testing.M }

func (s suite) Run() int { return testdb.Main(s.m) }

func TestMain(m *testing.M) { testscript.Main(suite{m}, map[string]func(){"stint": main}) }

// TestScripts runs each file of testdata with DATABASE_URL set to a fresh, migrated database, and
// SCHEMA_VERSION to its version. Beside testscript's own commands, a script has these:
//
//	sql QUERY                print the rows of QUERY, with "|" between columns; "! sql" expects an error
//	sql -f FILE              the same for a file
//	await QUERY              wait until QUERY returns true
//	awaitfile FILE VARIABLE  wait until FILE holds a line, and put that line in VARIABLE
//	exits CODE PROGRAM ARG…  exec, and expect that exit code
//	bury QUEUE REASON ERROR  make the queue's due jobs dead letters; {id} in ERROR is each one's id
//	succeed QUEUE            make the queue's due jobs succeed
//	emptydb                  point DATABASE_URL at a fresh database with no schema
//	role ACCESS              point DATABASE_URL at a fresh role with that access; '' for none
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			t := env.T().(testing.TB)
			env.Values[testKey{}] = t
			env.Setenv("DATABASE_URL", testdb.URL(t))
			env.Setenv("SCHEMA_VERSION", strconv.Itoa(schema.Version))
			env.Setenv("STINT_PG_BIN", postgresBin(t))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"sql":       scriptSQL,
			"await":     scriptAwait,
			"awaitfile": scriptAwaitFile,
			"bury":      scriptBury,
			"succeed":   scriptSucceed,
			"exits":     scriptExits,
			"emptydb": func(ts *testscript.TestScript, _ bool, _ []string) {
				ts.Setenv("DATABASE_URL", testdb.Empty(testOf(ts)))
			},
			"role": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv("DATABASE_URL", testdb.Role(testOf(ts), ts.Getenv("DATABASE_URL"), args[0]))
			},
		},
	})
}

type testKey struct{}

func testOf(ts *testscript.TestScript) testing.TB { return ts.Value(testKey{}).(testing.TB) }

func scriptSQL(ts *testscript.TestScript, wantError bool, args []string) {
	sql := strings.Join(args, " ")
	if len(args) == 2 && args[0] == "-f" {
		sql = ts.ReadFile(args[1])
	}
	rows, err := queryText(ts.Getenv("DATABASE_URL"), sql)
	fmt.Fprint(ts.Stdout(), rows)
	switch {
	case err != nil && wantError:
		fmt.Fprintln(ts.Stderr(), err)
	case wantError:
		ts.Fatalf("the query succeeded")
	default:
		ts.Check(err)
	}
}

func queryText(databaseURL, sql string) (string, error) {
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, databaseURL)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, sql).ReadAll()
	var text []byte
	for _, result := range results {
		for _, row := range result.Rows {
			text = append(append(text, bytes.Join(row, []byte("|"))...), '\n')
		}
	}
	return string(text), err
}

func scriptAwait(ts *testscript.TestScript, _ bool, args []string) {
	eventually(ts, func() bool {
		rows, err := queryText(ts.Getenv("DATABASE_URL"), strings.Join(args, " "))
		ts.Check(err)
		return rows == "t\n"
	})
}

func scriptAwaitFile(ts *testscript.TestScript, _ bool, args []string) {
	eventually(ts, func() bool {
		text, _ := os.ReadFile(ts.MkAbs(args[0]))
		line, _, complete := strings.Cut(string(text), "\n")
		ts.Setenv(args[1], line)
		return complete
	})
}

func eventually(ts *testscript.TestScript, condition func() bool) {
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("gave up after a minute")
		}
	}
}

func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d, want %s", code, args[0])
	}
}

// postgresBin is found for the scripts, which have no home folder to keep a download in.
func postgresBin(t testing.TB) string {
	dir, err := localpg.BinDir(t.Context())
	if err != nil {
		return "" // only a script that starts a server minds, and it will say why
	}
	return dir
}
