package demo

import (
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/dev/testdb"
)

// The whole story, with real worker processes, is tested in cmd/stint.
func TestMain(m *testing.M) { testdb.Main(m) }

func open(t *testing.T, config Config) *Demo {
	t.Helper()
	var err error
	if config.Server, err = pgxpool.ParseConfig(testdb.Empty(t)); err != nil {
		t.Fatal(err)
	}
	d, err := Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := d.Close(); err != nil {
			t.Error(err)
		}
	})
	return d
}

func TestAuditFindsEachKindOfFault(t *testing.T) {
	t.Parallel()
	d := open(t, Config{Payments: 3, Out: io.Discard})
	testdb.Exec(t, d.pool, `INSERT INTO booking_log (booking, entry)
		SELECT b, unnest('{reserve,charge,ticket}'::text[]) FROM generate_series(1, $1::int) AS b`, bookingCount)
	for _, c := range []struct {
		orders, ledger []int
		want           Audit
	}{
		{[]int{1, 2, 3}, []int{1, 2, 3}, Audit{Passed: true, Orders: 3, PaidOnce: 3, JobsPerSecond: 15}},
		{[]int{1, 2, 3}, []int{1, 2, 2}, Audit{Orders: 3, PaidOnce: 1, PaidTwice: 1, Lost: 1, JobsPerSecond: 15}},
		{[]int{1, 2, 3}, []int{1, 2, 3, 3, 3}, Audit{Orders: 3, PaidOnce: 2, PaidTwice: 1, JobsPerSecond: 13}},
		{[]int{1, 2, 3}, []int{1, 2, 3, 4}, Audit{Orders: 3, PaidOnce: 3, PaidWithoutOrder: 1, JobsPerSecond: 13}},
		{[]int{1, 2, 3}, []int{1}, Audit{Orders: 3, PaidOnce: 1, Lost: 2}},
		{nil, nil, Audit{}},
	} {
		testdb.Exec(t, d.pool, `TRUNCATE orders, ledger`)
		testdb.Exec(t, d.pool, `INSERT INTO orders SELECT unnest($1::int[]), 1, 'USD'`, c.orders)
		testdb.Exec(t, d.pool, `INSERT INTO ledger SELECT id, 1, now() + n * interval '0.1 s'
			FROM unnest($1::int[]) WITH ORDINALITY AS paid (id, n)`, c.ledger)
		c.want.Booked = bookingCount
		if got, err := d.audit(t.Context()); err != nil || got != c.want {
			t.Errorf("orders %v and ledger %v gave %+v, %v; want %+v", c.orders, c.ledger, got, err, c.want)
		}
	}
	testdb.Exec(t, d.pool, `INSERT INTO orders SELECT generate_series(1, 3), 1, 'USD'; INSERT INTO ledger SELECT id, 1 FROM orders;
		INSERT INTO refunds (booking, entry) VALUES (1, 'refund')`)
	if got, err := d.audit(t.Context()); err != nil || got.Passed || got.PaidOnce != 3 {
		t.Errorf("a ticket that was also refunded gave %+v, %v", got, err)
	}
}

func TestAWorkerThatEndsByItselfIsReported(t *testing.T) {
	t.Parallel()
	d := open(t, Config{Payments: 20, Out: io.Discard, Worker: func() *exec.Cmd { return exec.Command("go", "no-such-command") }})
	if _, err := d.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "ended by itself") || !strings.Contains(err.Error(), "no-such-command") {
		t.Errorf("got %v", err)
	}
}

func TestAWorkerRefusesARealDatabase(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	stdin, parent := io.Pipe()
	defer parent.Close()
	order := `{"Server": "` + pool.Config().ConnString() + `", "Database": "` + pool.Config().ConnConfig.Database + `"}`
	if err := Work(io.MultiReader(strings.NewReader(order), stdin)); err == nil || !strings.Contains(err.Error(), "not the demo's scratch one") {
		t.Errorf("got %v", err)
	}
}

func TestARoleThatCannotMakeADatabase(t *testing.T) {
	t.Parallel()
	server, err := pgxpool.ParseConfig(testdb.Role(t, testdb.Empty(t), ""))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), Config{Server: server, Out: io.Discard}); !errors.Is(err, ErrNoScratch) || strings.Contains(err.Error(), "DROP") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyATerminalGetsBarsAndColor(t *testing.T) {
	t.Parallel()
	tell := func(terminal bool) string {
		var out strings.Builder
		s := newStory(Config{Out: &out, Terminal: terminal, Color: terminal})
		s.step("Pay")
		for paid := 0; paid <= 4000; paid += 500 {
			s.progress(paid, 4000, "paid")
		}
		s.say("Done.")
		return out.String()
	}
	want := "1. Pay\n   ... 1,000 of 4,000 paid\n   ... 2,000 of 4,000 paid\n   ... 3,000 of 4,000 paid\n   Done.\n"
	if got := tell(false); got != want {
		t.Errorf("a pipe got %q, want %q", got, want)
	}
	if got := tell(true); !strings.HasPrefix(got, "\x1b[1m1. Pay\x1b[0m\n") || !strings.HasSuffix(got, "\r   Done.\n") || strings.Count(got, "\n") != 2 {
		t.Errorf("a terminal got %q", got)
	}
}
