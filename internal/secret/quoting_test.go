package secret_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	_ "github.com/lib/pq"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/secret"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestAValueInAnErrorIsNotLoggable(t *testing.T) {
	t.Parallel()
	pool, ctx := testdb.New(t), t.Context()
	const card = "4111111111111111"
	exec := func(sql string, args ...any) error {
		_, err := pool.Exec(ctx, sql, args...)
		return err
	}
	db, err := sql.Open("postgres", pool.Config().ConnString())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for name, err := range map[string]error{
		"marked":                       secret.Quoting("refused", errors.New(card)),
		"a bad value":                  exec(`SELECT $1::text::integer`, card),
		"RAISE":                        exec(`DO $$ BEGIN RAISE '` + card + `'; END $$`),
		"a struct":                     exec(`SELECT $1::text`, struct{ Card string }{card}),
		"a large number":               exec(`SELECT $1::integer`, int64(4111111111111111)),
		"simple protocol":              exec(`SELECT $1`, pgx.QueryExecModeSimpleProtocol, struct{ Card string }{card}),
		"a syntax error":               exec(`SELECT 1 1` + card),
		"a cast to a name":             exec(`SELECT $1::text::regclass`, "t"+card),
		"a role":                       exec(`SELECT $1::text::regrole`, "t"+card),
		"a text search":                exec(`SELECT to_tsquery($1)`, card+" &"),
		"dynamic SQL":                  exec(`DO $$ BEGIN EXECUTE 'SELECT c` + card + `'; END $$`),
		"RAISE of a constraint's code": exec(`DO $$ BEGIN RAISE unique_violation USING MESSAGE = '` + card + `'; END $$`),
		"through %v":                   fmt.Errorf("%v", exec(`SELECT $1::text::integer`, card)), //nolint:errorlint // That is the case.
		"after a harmless one":         errors.Join(exec(`SELECT missing`), exec(`SELECT $1::text::integer`, card)),
		"lib/pq":                       db.QueryRowContext(ctx, `SELECT $1::text::integer`, card).Scan(new(int)),
		"lib/pq through %v":            fmt.Errorf("%v", db.QueryRowContext(ctx, `SELECT $1::text::integer`, card).Err()), //nolint:errorlint // That is the case.
		"database/sql's scan":          db.QueryRowContext(ctx, `SELECT $1::text`, card).Scan(new(int32)),
		"strconv":                      errOf(strconv.ParseInt(card, 10, 32)),
		"a time":                       errOf(time.Parse(time.DateOnly, card)),
		"a JSON number":                json.Unmarshal([]byte(card), new(int32)),
		"a URL":                        &url.Error{Op: "Get", URL: "https://u:" + card + "@example.com/" + card + "?q=" + card, Err: io.EOF},
		"a scan":                       pool.QueryRow(ctx, `SELECT $1::text::bigint`, card).Scan(new(int32)),
	} {
		wrapped := fmt.Errorf("charge: %w", err)
		for _, err := range []error{wrapped, secret.Flatten(wrapped)} {
			if logged := secret.Loggable(err); !strings.Contains(err.Error(), card) || strings.Contains(logged, card) || !strings.HasPrefix(logged, "charge: ") {
				t.Errorf("%s: %q is logged as %q", name, err, logged)
			}
		}
	}
	if err := exec(`SELECT missing`); secret.Loggable(secret.Flatten(err)) != err.Error() || errors.Is(secret.Flatten(err), err) {
		t.Errorf("%q was cut, or is still wrapped", err)
	}
}

func errOf[T any](_ T, err error) error { return err }

func TestAPayloadsValuesAreNotLoggable(t *testing.T) {
	t.Parallel()
	payload := []byte(`{"email": "zoë@example.com", "items": [{"note": "say \"hi\"", "cents": 129900}], "kind": "fail", "n": 5, "name": "山田太郎"}`)
	for text, want := range map[string]string{
		"no email zoë@example.com, or zo%C3%AB%40example.com": "no email [payload], or [payload]",
		`bad note "say \"hi\"" for 129900`:                    `bad note "[payload]" for [payload]`,
		"failed 5 times, with 1299000":                        "failed 5 times, with 1299000",
		"顧客山田太郎は不明":                                           "顧客[payload]は不明",
		"panic: pq: bad\n\ngoroutine 7 [running]":             "panic: an error from lib/pq; the job's stored error has the rest\n\ngoroutine 7 [running]",
	} {
		if got := secret.Loggable(errors.New(text), payload); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
