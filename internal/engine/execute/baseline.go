package execute

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// baselineKey finds a connection's *baseline in its custom data.
const baselineKey = "stint.baseline"

// baselineSQL answers in bytes, which client_encoding leaves alone. Postgres lists no custom settings,
// such as app.tenant, so their names are taken from the functions, policies, views and defaults that use them.
const baselineSQL = `WITH ours AS (
	SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = 'stint'
), functions AS MATERIALIZED (
	SELECT coalesce(pg_get_function_sqlbody(p.oid), p.prosrc) AS source FROM pg_catalog.pg_proc AS p
	WHERE p.oid >= 16384 AND p.probin IS NULL AND p.pronamespace NOT IN (TABLE ours)
), settings AS MATERIALIZED (
	SELECT name, setting, source = 'session' AS was_set FROM pg_catalog.pg_settings
	WHERE (context = 'user' OR source = 'session' OR name = 'session_replication_role')
	  AND name NOT IN ('transaction_isolation', 'transaction_read_only', 'transaction_deferrable')
), reads AS (
	SELECT ':funcid (' || string_agg(oid::text, '|') || ') ' AS setting FROM pg_catalog.pg_proc WHERE proname = 'current_setting'
), sources AS (
	TABLE functions
	UNION ALL SELECT concat(pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)) FROM pg_catalog.pg_policy
	UNION ALL SELECT pg_get_ruledef(oid) FROM pg_catalog.pg_rewrite WHERE oid >= 16384 AND CASE
		WHEN (SELECT relnamespace FROM pg_catalog.pg_class WHERE oid = ev_class) NOT IN (TABLE ours)
		THEN ev_action::text ~ (TABLE reads) END
	UNION ALL SELECT pg_get_expr(adbin, adrelid) FROM pg_catalog.pg_attrdef WHERE adbin::text ~ (TABLE reads)
), custom AS (
	SELECT DISTINCT lower(m[1]) AS name
	FROM sources AS s,
	     regexp_matches(s.source, $re$(?:(?:current_setting|set_config)\s*\(\s*'|\mset\s+)(\w+\.[\w.]+)$re$, 'gi') AS m
	WHERE split_part(m[1], '.', 1) NOT IN (SELECT extname::text FROM pg_catalog.pg_extension UNION ALL SELECT 'stint')
)
SELECT convert_to(json_build_object(
	'PID', pg_backend_pid(), 'Linux', version() LIKE '%linux%',
	'User', current_setting('session_authorization'), 'Role', current_setting('role'),
	'Timeouts', (SELECT json_object_agg(name, setting::integer) FROM settings WHERE name LIKE '%timeout'),
	'Defaults', (SELECT json_object_agg(name, current_setting(name)) FROM settings WHERE NOT was_set),
	'Set', (SELECT json_object_agg(name, current_setting(name)) FROM settings WHERE was_set),
	'Custom', (SELECT json_object_agg(name, coalesce(current_setting(name, true), '')) FROM custom),
	'HasTemp', pg_my_temp_schema() <> 0 AND EXISTS (SELECT FROM pg_catalog.pg_class WHERE relnamespace = pg_my_temp_schema()),
	'Listens', EXISTS (SELECT FROM pg_listening_channels()),
	'HasLocks', EXISTS (SELECT FROM pg_catalog.pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
	'FunctionsAlter', EXISTS (
		SELECT FROM functions AS f
		WHERE f.source ~* $re$set_config|advisory_lock|\m(temp|temporary|pg_temp|listen)\M|\mset\s+(local|session|role|time)\s$re$
		   OR EXISTS (SELECT FROM regexp_matches(f.source, $re$\m(?:re)?set\s+([\w.]+)$re$, 'gi') AS m
		              WHERE m[1] LIKE '%.%' OR lower(m[1]) IN (SELECT lower(name) FROM settings)))
)::text, 'UTF8')`

// A baseline is a session of the application's as it was before its first job. Each job leaves it so.
type baseline struct {
	PID        uint32
	Linux      bool
	User, Role string
	// Timeouts has those that this server knows, in milliseconds.
	Timeouts map[string]int64
	// Defaults are the settings that RESET gives, and Set those that the application has set itself.
	Defaults, Set, Custom map[string]string
	// What the application has left in the session is not a job's to clear away.
	HasTemp, Listens, HasLocks bool
	// FunctionsAlter says that the database has a function that may alter its caller's session.
	FunctionsAlter bool

	// direct: no pooler stands between this connection and its session.
	direct bool
	// reused: it has served an earlier job.
	reused bool
	// hooked: a hook may have given it custom settings that are not in Custom, which RESET ALL would wipe.
	hooked bool

	setUpSQL string
	// resumeSQL is for the end of the handler's work, and restoreSQL for after its transaction.
	// restoreAllSQL also looks at every setting.
	resumeSQL                 string
	restoreSQL, restoreAllSQL []string
}

// baselineOf returns conn's baseline, which it asks the server for the first time.
func baselineOf(ctx context.Context, conn *pgx.Conn, hooked func() bool) (*baseline, error) {
	data := conn.PgConn().CustomData()
	if b, known := data[baselineKey].(*baseline); known {
		b.reused = true
		return b, nil
	}
	b, err := scanBaseline(conn.QueryRow(ctx, baselineSQL, pgx.QueryExecModeExec), hooked())
	if err == nil {
		b.direct = b.PID == conn.PgConn().PID() // A pooler makes its pids up.
		data[baselineKey] = b
	}
	return b, err
}

func scanBaseline(row pgx.Row, hooked bool) (*baseline, error) {
	b := &baseline{hooked: hooked}
	var text []byte
	err := row.Scan(&text)
	if err == nil {
		err = json.Unmarshal(text, b)
	}
	if err != nil {
		return nil, fmt.Errorf("read the session's settings: %w", err)
	}
	b.setUpSQL = b.setUp()
	// Deferred triggers run first, as the role that the handler chose.
	b.resumeSQL = `SET CONSTRAINTS ALL IMMEDIATE; CLOSE ALL; ` + utf8SQL + `; ` + b.identity(true)
	b.restoreSQL = b.restore(map[string]string{"search_path": b.Defaults["search_path"]})
	if b.restoreAllSQL = b.restoreSQL; hooked {
		b.restoreAllSQL = b.restore(b.Defaults)
	}
	return b, nil
}

// setUp is a transaction's first query. It pins the isolation level, learns the transaction's id, has
// jobs enqueued in SQL inherit the correlation id and the tenant, and has the server free the locks of a
// worker that dies or freezes: between statements, in one, or while it is sent a result.
func (b *baseline) setUp() string {
	calls := []string{
		setLocal("stint.correlation_id", "$1"), setLocal("idle_in_transaction_session_timeout", "$2"), setLocal("statement_timeout", "$3"),
		setLocal("stint.tenant", "$4"),
	}
	if b.Linux { // Other servers refuse the first, or log a complaint about the second.
		calls = append(calls, setLocal("client_connection_check_interval", "'1s'"))
		if b.Timeouts["tcp_user_timeout"] == 0 {
			calls = append(calls, setLocal("tcp_user_timeout", "$2"))
		}
	}
	if _, known := b.Timeouts["transaction_timeout"]; known {
		// Its timer started with the transaction, and only zero stops it.
		calls = append(calls, setLocal("transaction_timeout", "'0'"), setLocal("transaction_timeout", "$2"))
	}
	return `SELECT pg_catalog.pg_current_xact_id()::text, ARRAY[` + strings.Join(calls, ", ") + `] IS NULL`
}

func setLocal(name, value string) string {
	return `pg_catalog.set_config('` + name + `', ` + value + `, true)`
}

// setUpArgs are the arguments of setUpSQL.
func (b *baseline) setUpArgs(t *Task) []any {
	correlationID := ""
	if len(t.Attempts) == 1 {
		correlationID = t.Attempts[0].CorrelationID
	}
	// Later than the worker's own timeout, which gives the better error.
	limit := min(t.queue.Timeout.Milliseconds()+time.Second.Milliseconds(), math.MaxInt32)
	var transaction any = strconv.FormatInt(limit, 10)
	statement := transaction
	if theirs := b.Timeouts["statement_timeout"]; theirs > 0 && theirs < limit {
		statement = strconv.FormatInt(theirs, 10)
	}
	return []any{correlationID, transaction, statement, tenantOf(t.Attempts)}
}

// identity goes back to the session's own user and role. Setting the first may reset the second.
func (b *baseline) identity(local bool) string {
	const set = `CASE WHEN pg_catalog.current_setting('%[1]s') <> %[2]s THEN pg_catalog.set_config('%[1]s', %[2]s, %[3]t) END`
	return `SELECT ` + fmt.Sprintf(set, "session_authorization", literal(b.User), local) + `, ` + fmt.Sprintf(set, "role", literal(b.Role), local)
}

// restore undoes what a job did to its session. Where it cannot reset all settings, it resets
// those of defaults that differ.
func (b *baseline) restore(defaults map[string]string) []string {
	statements := []string{b.identity(false)}
	if b.hooked {
		statements = append(statements, setDiffering(defaults, "NULL"), setDiffering(b.Custom, "value"))
	} else {
		statements = append(statements, `RESET ALL`)
	}
	if len(b.Set) > 0 {
		statements = append(statements, setDiffering(b.Set, "value"))
	}
	if !b.HasLocks {
		statements = append(statements, `SELECT pg_catalog.pg_advisory_unlock_all()`)
	}
	if !b.HasTemp {
		statements = append(statements, `DISCARD TEMP`)
	}
	if !b.Listens {
		statements = append(statements, `UNLISTEN *`)
	}
	return statements
}

// setDiffering sets each of the settings that has another value to an expression. NULL resets it.
func setDiffering(settings map[string]string, to string) string {
	text := []byte("{}")
	if settings != nil {
		text, _ = json.Marshal(settings) // Strings always encode.
	}
	return `SELECT pg_catalog.set_config(key, ` + to + `, false) FROM pg_catalog.json_each_text(` + literal(string(text)) +
		`) WHERE coalesce(pg_catalog.current_setting(key, true), '') <> value`
}

// literal quotes text, whatever standard_conforming_strings says.
func literal(text string) string {
	return `E'` + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + `'`
}
