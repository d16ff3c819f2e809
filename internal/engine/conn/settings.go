package conn

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/pooler"
)

// directKey marks, in a connection's custom data, one that has a server session to itself.
const directKey = "stint.direct"

// wireFormats are the settings that pgx counts on to read and write text and times. Sent as a
// connection opens, they outrank a role's defaults, and PgBouncer keeps them for each client.
var wireFormats = map[string]string{"client_encoding": "UTF8", "datestyle": "ISO, MDY", "standard_conforming_strings": "on"}

// ownSettingsSQL undoes what a role or a database may have set that would fail the worker's own
// statements, for the transaction if $1 is true and otherwise for the session. It skips settings
// that the server lacks. $2 is how long the server waits for the worker to read an answer.
const ownSettingsSQL = `SELECT pg_catalog.count(pg_catalog.set_config(name, value, $1::boolean))
FROM (VALUES ('statement_timeout', '0'), ('lock_timeout', '0'), ('transaction_timeout', '0'), ('idle_session_timeout', '0'),
	('idle_in_transaction_session_timeout', '0'), ('exit_on_error', 'off'), ('plpgsql.extra_errors', 'none'), ('jit', 'off'),
	('enable_indexscan', 'on'), ('enable_tidscan', 'on'), ('tcp_user_timeout', $2::text)) AS settings (name, value)
WHERE pg_catalog.current_setting(name, true) IS NOT NULL`

// sessionSQL repeats wireFormats, which the application's AfterConnect may have changed. Its
// keepalives free the sessions of a worker whose host has gone.
const sessionSQL = `SET client_encoding = 'UTF8'; SET DateStyle = ISO; SET standard_conforming_strings = on;
SET default_transaction_isolation = 'read committed'; SET tcp_keepalives_idle = 60; SET tcp_keepalives_interval = 10`

func pinWireFormats(config *pgx.ConnConfig) {
	params := maps.Clone(wireFormats)
	for name, value := range config.RuntimeParams {
		if _, pinned := wireFormats[strings.ToLower(name)]; !pinned {
			params[name] = value
		}
	}
	config.RuntimeParams = params
}

func prepareSession(ctx context.Context, conn *pgx.Conn, lease time.Duration) error {
	raw := conn.PgConn()
	if encoding := raw.ParameterStatus("server_encoding"); encoding != "UTF8" && encoding != "" {
		return fmt.Errorf("the database's encoding is %s, which cannot hold every error and result; use a database with ENCODING 'UTF8'", encoding)
	}
	if pooled, err := pooler.Detect(ctx, raw); pooled || err != nil {
		return err
	}
	raw.CustomData()[directKey] = true
	if err := raw.Exec(ctx, sessionSQL).Close(); err != nil {
		return err
	}
	_, err := conn.Exec(ctx, ownSettingsSQL, pgx.QueryExecModeExec, false, Milliseconds(FrozenAfter(lease)))
	return err
}

// FrozenAfter is how long a worker may leave an answer unread. It is within the lease, unless
// that is so short that a busy machine would pass for frozen.
func FrozenAfter(lease time.Duration) time.Duration {
	return max(lease/2, time.Second)
}

// Milliseconds is d as the value of a timeout setting.
func Milliseconds(d time.Duration) string {
	return strconv.FormatInt(min(d.Milliseconds(), math.MaxInt32), 10)
}

// IsDirect reports whether one of the worker's own connections has no pooler between it and the server.
func IsDirect(conn *pgx.Conn) bool {
	return conn.PgConn().CustomData()[directKey] != nil
}

// CheckExecModes refuses an exec mode that a pooler would break now and then, in the worker's
// pool or in a handler's *sql.DB. It skips those that are nil.
func (p *Pools) CheckExecModes(ctx context.Context, sqlDBs []*sql.DB) error {
	err := p.Shared.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return pooler.Check(ctx, conn.Conn()) })
	for i, db := range sqlDBs {
		if err == nil && db != nil && slices.Index(sqlDBs, db) == i {
			err = p.checkSQLExecMode(ctx, db)
		}
	}
	return err
}

func (p *Pools) checkSQLExecMode(ctx context.Context, db *sql.DB) error {
	limited, cancel := context.WithTimeout(ctx, p.AnswerTime())
	defer cancel()
	conn, err := db.Conn(limited)
	if err != nil {
		return nil // It may only be busy. If it is worse, the first job finds out and is given back.
	}
	defer conn.Close()
	return conn.Raw(func(driverConn any) error {
		if c, ok := driverConn.(interface{ Conn() *pgx.Conn }); ok {
			return pooler.Check(ctx, c.Conn())
		}
		return nil
	})
}
