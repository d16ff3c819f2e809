package inspect

import (
	"context"
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/statistics"
	"github.com/stintq/stint/worker"
)

// system is a database, with its owner's pool to cause things and a reader's to look at them.
type system struct {
	t      *testing.T
	pool   *pgxpool.Pool
	reader *pgxpool.Pool // every transaction is read-only
	// onEvent, if set, is given to its workers.
	onEvent func(worker.Event)
}

func newSystem(t *testing.T) *system {
	t.Helper()
	return systemAt(t, testdb.URL(t))
}

func systemAt(t *testing.T, databaseURL string) *system {
	t.Helper()
	config, err := pgxpool.ParseConfig(testdb.Role(t, databaseURL, "reader"))
	if err != nil {
		t.Fatal(err)
	}
	config.ConnConfig.RuntimeParams["default_transaction_read_only"] = "on"
	reader, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(reader.Close)
	return &system{t: t, pool: testdb.Connect(t, databaseURL), reader: reader}
}

func (s *system) exec(sql string, args ...any) {
	s.t.Helper()
	testdb.Exec(s.t, s.pool, sql, args...)
}

// enqueue adds count jobs with the given options, which are SQL that may use the series n.
func (s *system) enqueue(queue string, count int, options string) {
	s.t.Helper()
	s.exec(`SELECT count(*) FROM stint.enqueue_many((
		SELECT jsonb_agg(jsonb_build_object('queue', $1::text, 'payload', n) || jsonb_build_object(`+options+`))
		FROM generate_series(1, $2::integer) AS n))`, queue, count)
}

func (s *system) configure(queue, settings string) {
	s.t.Helper()
	s.exec(`SELECT stint.configure_queue($1, $2::text::jsonb)`, queue, settings)
}

// age makes every live job older.
func (s *system) age(by time.Duration) {
	s.t.Helper()
	s.exec(`UPDATE stint.jobs SET run_at = run_at - $1::interval, created_at = created_at - $1::interval`, by)
}

// claim acts as a worker with ten slots that asks for want jobs and starts what it gets. Their token is 1.
func (s *system) claim(queue string, want int) {
	s.t.Helper()
	s.exec(`SELECT stint._register(1, 'host:1', jsonb_build_object($1::text, '{"guarantee": "at-least-once", "concurrency": 10}'::jsonb), 10, 600, 0)`, queue)
	s.exec(`SELECT stint._claim(1, 1, 600, $2, 1000000, true, jsonb_build_array(jsonb_build_object(
		'queue', $1::text, 'guarantee', 'l', 'want', $2::integer, 'slots', $2::integer,
		'lanes', '[{"lane": 1, "run_at": "-infinity", "id": 0}, {"lane": 0, "run_at": "-infinity", "id": 0}]'::jsonb)), 4)`, queue, want)
	s.exec(`SELECT stint._heartbeat(1, 600, false, jsonb_build_object($1::text, (SELECT count(leased_until) FROM stint.jobs)), '{}', '{}')`, queue)
}

// fail ends the attempt of every running job, with more of a verdict such as a reason.
func (s *system) fail(verdict string) {
	s.t.Helper()
	s.exec(`SELECT stint._settle(jsonb_agg(jsonb_build_object('id', id, 'token', 1)
		|| '{"kind": "error", "error": "boom", "charge": "attempt", "age_us": 1}' || $1::text::jsonb), 'host:1')
		FROM stint.jobs WHERE leased_until IS NOT NULL`, verdict)
}

func (s *system) record(attempts ...statistics.Attempt) {
	s.t.Helper()
	var r statistics.Recorder
	for _, attempt := range attempts {
		r.Ended(attempt)
	}
	if err := r.Flush(s.t.Context(), s.pool); err != nil {
		s.t.Fatal(err)
	}
}

func (s *system) status(queue string) QueueStatus {
	s.t.Helper()
	queues, err := Status(s.t.Context(), s.reader)
	if err != nil {
		s.t.Fatal(err)
	}
	for _, q := range queues {
		if q.Queue == queue {
			return q
		}
	}
	s.t.Fatalf("queue %q is not in %s", queue, show(queues))
	return QueueStatus{}
}

func show(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func TestSeconds(t *testing.T) {
	t.Parallel()
	for s, want := range map[Seconds]string{0: "0s", 0.00012: "0.1ms", 0.25: "250ms", 2.5: "2.5s", 90: "90s", 720: "12m", 9000: "2.5h", 259200: "3d"} {
		if got := s.String(); got != want {
			t.Errorf("%g seconds are %q, want %q", float64(s), got, want)
		}
	}
	if short, long := Seconds(0.0003).Duration(), Seconds(1e12).Duration(); short != 300*time.Microsecond || long != math.MaxInt64 {
		t.Errorf("durations are %v and %v", short, long)
	}
}
