package sql_test

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

// The guarantees, as stint._claim spells them.
const (
	transactional = "t"
	atLeastOnce   = "l"
	atMostOnce    = "m"
)

const (
	claimSQL           = `SELECT jsonb_agg(c) FROM stint._claim($1, $2, 3600, $3, 1 << 24, true, $4, 4) AS c`
	acknowledgeSQL     = `SELECT stint._acknowledge($1, $2, 'worker', 0, '"done"')`
	acknowledgeManySQL = `SELECT stint._acknowledge_many($1, $2, 'worker', array_fill(0::bigint, ARRAY[cardinality($1::bigint[])]), NULL, $3)`
	heartbeatSQL       = `SELECT to_jsonb(h) FROM stint._heartbeat($1, 3600, false, '{}', $2, $3) AS h`
	succeedLateSQL     = `SELECT stint._succeed_late($1, $2, 'worker', '"late"')`
	lookSQL            = `SELECT jsonb_agg(l) FROM stint._look(ARRAY[$1], '{-200}', '{-infinity}', '{0}', '{202}') AS l
	                      WHERE l.queue <> '' AND l.run_at <= l.now`
)

// serial numbers workers and claims.
var serial atomic.Int64

type lease struct {
	ID      int64
	Token   int64
	Payload any
	Details struct {
		Tenant      string
		OrderingKey string `json:"ordering_key"`
	}
}

// cursor is a place in a lane, and what a claim reports of it.
type cursor struct {
	Lane   int     `json:"lane"`
	RunAt  string  `json:"run_at"`
	ID     int64   `json:"id"`
	Tenant string  `json:"tenant"`
	More   bool    `json:"more,omitempty"`
	Stray  bool    `json:"stray,omitempty"`
	Wait   float64 `json:"wait,omitempty"`
}

// verdict says how an attempt ended, for stint._settle.
type verdict map[string]any

var (
	giveBack  = verdict{}
	retryNow  = verdict{"error": "boom", "charge": "attempt", "delay_us": 0}
	retryLate = verdict{"error": "boom", "charge": "attempt", "delay_us": 3600_000_000}
	giveUp    = verdict{"error": "boom", "charge": "attempt", "reason": "exhausted"}
)

// worker takes the steps of a worker with one queue, each when the test says so.
type worker struct {
	t         testing.TB
	db        testdb.DB
	id        int64
	queue     string
	guarantee string
	prefetch  bool           // it keeps no slots for what it claims
	tenants   map[int]string // by lane, the tenant served last
}

func newWorker(t testing.TB, db testdb.DB, queue, guarantee string) worker {
	t.Helper()
	w := worker{t: t, db: db, id: serial.Add(1), queue: queue, guarantee: guarantee, tenants: map[int]string{}}
	name := map[string]string{transactional: "transactional", atLeastOnce: "at-least-once", atMostOnce: "at-most-once"}[guarantee]
	testdb.Exec(t, db, `SELECT stint._register($1, 'worker', $2, 10, 3600, 0)`, w.id, map[string]any{queue: map[string]any{"guarantee": name}})
	return w
}

// in returns the same worker on another connection or in a transaction.
func (w worker) in(db testdb.DB) worker {
	w.db = db
	return w
}

// look returns the head of each lane that has work, in the order that a claim wants them.
func (w worker) look() []cursor {
	w.t.Helper()
	lanes := testdb.Value[[]cursor](w.t, w.db, lookSQL, w.queue)
	slices.SortFunc(lanes, func(a, b cursor) int { return cmp.Or(a.Lane>>1-b.Lane>>1, b.Lane-a.Lane, cmp.Compare(b.ID, a.ID)) })
	lanes = slices.CompactFunc(lanes, func(a, b cursor) bool { return a.Lane == b.Lane })
	for i := range lanes {
		lanes[i].Tenant = w.tenants[lanes[i].Lane]
	}
	return lanes
}

// claimArgs returns the arguments of claimSQL.
func (w worker) claimArgs(token int64, want int, lanes []cursor) []any {
	slots := want
	if w.prefetch {
		slots = 0
	}
	request := map[string]any{"queue": w.queue, "guarantee": w.guarantee, "want": want, "slots": slots, "lanes": append([]cursor{}, lanes...)}
	return []any{w.id, token, want, []any{request}}
}

// claimFrom makes one claim, and returns its leases and its report.
func (w worker) claimFrom(lanes []cursor, want int) (leases []lease, report []cursor) {
	w.t.Helper()
	token := serial.Add(1)
	answer := testdb.Value[struct {
		Leases []lease
		Report []cursor
	}](w.t, w.db, `SELECT jsonb_build_object('leases', jsonb_path_query_array(c, '$[*] ? (@.id > 0)'), 'report', c -> -1 -> 'details')
		FROM (`+claimSQL+`) AS answer (c)`, w.claimArgs(token, want, lanes)...)
	for i := range answer.Leases {
		answer.Leases[i].Token = token
	}
	for _, c := range answer.Report {
		if !c.Stray {
			w.tenants[c.Lane] = c.Tenant
		}
	}
	return answer.Leases, answer.Report
}

// claim looks and then makes one claim.
func (w worker) claim(want int) ([]lease, []cursor) {
	w.t.Helper()
	return w.claimFrom(w.look(), want)
}

// take claims until it has want jobs or is told that there are no more.
func (w worker) take(want int) []lease {
	w.t.Helper()
	var all []lease
	for range want + 100 {
		leases, report := w.claim(want - len(all))
		all = append(all, leases...)
		if len(all) >= want || len(leases) == 0 && !slices.ContainsFunc(report, func(c cursor) bool { return c.More || c.Stray }) {
			return all
		}
	}
	w.t.Fatalf("claims keep promising more, but gave %d jobs of %d", len(all), want)
	return nil
}

// takeOnly takes all it can, which must be this one job.
func (w worker) takeOnly(id int64) lease {
	w.t.Helper()
	return expectLeases(w.t, w.take(10), id)[0]
}

func (w worker) takeNone() {
	w.t.Helper()
	expectLeases(w.t, w.take(10))
}

func (w worker) acknowledge(l lease) {
	w.t.Helper()
	testdb.Exec(w.t, w.db, acknowledgeSQL, l.ID, l.Token)
}

// acknowledgeMany returns the ids that were lost.
func (w worker) acknowledgeMany(leases ...lease) []int64 {
	w.t.Helper()
	ids, tokens := columns(leases)
	return testdb.Value[[]int64](w.t, w.db, acknowledgeManySQL, ids, tokens, false)
}

func (w worker) settle(l lease, v verdict) string {
	w.t.Helper()
	v = maps.Clone(v)
	v["id"], v["token"] = l.ID, l.Token
	return testdb.Value[string](w.t, w.db, `SELECT (stint._settle($1, 'worker'))[1]`, []verdict{v})
}

type beat struct {
	Registered               bool
	Lost, Skipped, Cancelled []int64
}

func (w worker) heartbeat(leases ...lease) beat {
	w.t.Helper()
	ids, tokens := columns(leases)
	return testdb.Value[beat](w.t, w.db, heartbeatSQL, w.id, ids, tokens)
}

// expire runs a lease out.
func (w worker) expire(l lease) {
	w.t.Helper()
	testdb.Exec(w.t, w.db, `UPDATE stint.jobs SET leased_until = clock_timestamp() - interval '1 second' WHERE id = $1`, l.ID)
}

// rescue returns what became of each job that it rescued, in id order.
func (w worker) rescue() string {
	w.t.Helper()
	return testdb.Value[string](w.t, w.db, `SELECT coalesce(string_agg(answer, ' ' ORDER BY id), '') FROM stint._rescue($1)`, w.id)
}

// lose runs a lease out and rescues its job.
func (w worker) lose(l lease) string {
	w.t.Helper()
	w.expire(l)
	return w.rescue()
}

// columns returns the ids of leases in ascending order, and their tokens.
func columns(leases []lease) (ids, tokens []int64) {
	ids, tokens = []int64{}, []int64{}
	for _, l := range slices.SortedFunc(slices.Values(leases), func(a, b lease) int { return cmp.Compare(a.ID, b.ID) }) {
		ids, tokens = append(ids, l.ID), append(tokens, l.Token)
	}
	return ids, tokens
}
