package sql_test

import (
	"strings"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

// everyPublicCall has text arguments in braces. Each call is true if it did what it should.
var everyPublicCall = []string{
	`stint.configure_queue({q}, '{"max_depth": 99, "max_debounce": "1 hour"}', {why}) IS NOT NULL`,
	`stint.configure('{"keep_audit": "1 year"}', {why}) IS NOT NULL`,
	`stint.enqueue({q}, idempotency_key => {k\1}) = stint.enqueue({q}, idempotency_key => {k\1})`,
	`stint.enqueue({q}, idempotency_key => {k2}, tenant => {t}, ordering_key => {o}, correlation_id => {c})
	 = stint.enqueue({q}, idempotency_key => {k2}, tenant => {t})`,
	`stint.enqueue({q}, debounce_key => {d}, tenant => {t}) = stint.enqueue({q}, debounce_key => {d}, tenant => {t})`,
	`(SELECT bool_and(duplicate) FROM stint.enqueue_many('[{"queue": "q", "idempotency_key": "k2", "delay": "1 day"}]'))`,
	`stint.subscribe({topic}, {q})`,
	`stint.publish({topic}, idempotency_key => {k}) + stint.publish({topic}, idempotency_key => {k}) = 1`,
	`stint.publish({topic}, debounce_key => {k}) + stint.publish({topic}, debounce_key => {k}) = 1`,
	`stint.unsubscribe({topic}, {q})`,
	`stint.cancel(stint.enqueue({q}, idempotency_key => {k3}), {why}) = 'cancelled'`,
	`(stint.move_queue({q}, {r}, note => {why})).moved = 5`,
	`stint.replay(stint.enqueue({r}), note => {why}) <> 'replayed'`,
	`stint.replay((SELECT min(id) FROM stint.dead_letters), note => {why}) = 'replayed'`,
	`stint.resolve((SELECT min(id) FROM stint.dead_letters), note => {why}) = 'resolved'`,
	`stint.discard((SELECT min(id) FROM stint.dead_letters), note => {why}) = 'discarded'`,
	`stint.erase((SELECT min(id) FROM stint.dead_letters), note => {why}) = 'erased'`,
}

func TestPublicFunctionsWorkInAnySession(t *testing.T) {
	for name, session := range map[string]struct{ setup, collation string }{
		"another collation": {`CREATE COLLATION other FROM "POSIX"`, "other"},
		"an ICU collation, if the server was built with ICU": {`DO $$ BEGIN CREATE COLLATION other (provider = icu, locale = 'de');
			EXCEPTION WHEN feature_not_supported THEN CREATE COLLATION other FROM "C"; END $$`, "other"},
		"unusual settings": {`SET plpgsql.extra_errors = 'all'; SET plpgsql.variable_conflict = use_column;
			SET standard_conforming_strings = off; SET array_nulls = off; SET transform_null_equals = on;
			SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard; SET TimeZone = 'Asia/Kathmandu';
			SET extra_float_digits = -10; SET quote_all_identifiers = on; SET enable_indexscan = off`, `"default"`},
	} {
		t.Run(name, func(t *testing.T) {
			pool := database(t)
			fill(t, pool, 4, `'queue', 'failing', 'idempotency_key', i`)
			testdb.Bury(t, pool, "failing", "exhausted", "boom")
			conn, err := testdb.Connect(t, pool.Config().ConnString()).Acquire(t.Context())
			expect(t, "acquire", err, nil)
			defer conn.Release()
			testdb.Exec(t, conn, session.setup)
			text := strings.NewReplacer(`{"`, `{"`, `"}`, `"}`, `{`, `($$`, `}`, `$$ COLLATE `+session.collation+`)`)
			for _, call := range everyPublicCall {
				expectQuery(t, conn, true, `SELECT `+text.Replace(call))
			}
		})
	}
}
