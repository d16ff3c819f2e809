package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/pooler"
	"github.com/stintq/stint/internal/schema"
)

const (
	databaseFlag = "database-url"
	databaseHint = `name the database with --database-url, DATABASE_URL or the PG* variables; "stint dev" starts a private one`
)

// databaseURL is empty when the PG* variables and their defaults decide.
func databaseURL(cmd *cobra.Command) string {
	return cmp.Or(cmd.Flag(databaseFlag).Value.String(), os.Getenv("DATABASE_URL"))
}

// databaseGiven reports whether the user named a database in any way.
func databaseGiven(cmd *cobra.Command) bool {
	return databaseURL(cmd) != "" || slices.ContainsFunc([]string{"PGHOST", "PGPORT", "PGDATABASE", "PGUSER", "PGSERVICE"},
		func(name string) bool { return os.Getenv(name) != "" })
}

// databaseConfig returns the settings for the user's database, without connecting.
func databaseConfig(cmd *cobra.Command) (*pgxpool.Config, error) {
	// An unset shell variable must not send a command to whichever database the environment names.
	if flag := cmd.Flag(databaseFlag); flag.Changed && flag.Value.String() == "" {
		return nil, usageErrorf("--%s is empty", databaseFlag)
	}
	config, err := pgxpool.ParseConfig(databaseURL(cmd))
	if err != nil {
		// pgx quotes the string, and in a malformed one it cannot tell which part is the password.
		return nil, withHint(usageErrorf("the database settings are not valid%s", parseProblem(err)),
			"a URL looks like postgres://user@host:5432/database, with any special character in its password percent-encoded")
	}
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "stint"
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 10 * time.Second
	}
	// Go's strings are UTF-8. As a startup parameter this outranks the role's setting, the database's
	// and PGOPTIONS, and poolers pass it on.
	maps.DeleteFunc(config.ConnConfig.RuntimeParams, func(name, _ string) bool { return strings.EqualFold(name, "client_encoding") })
	config.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	config.AfterConnect = readCommitted
	return config, nil
}

// readCommitted keeps a stricter default from failing a command whose rows a worker has just changed.
// Behind a pooler the process ids differ, and the session is left alone: other clients share it.
func readCommitted(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, conn.Config().ConnectTimeout)
	defer cancel()
	return conn.PgConn().Exec(ctx, fmt.Sprintf(`SELECT pg_catalog.set_config('default_transaction_isolation', 'read committed', false)
		WHERE pg_catalog.pg_backend_pid() = %d`, conn.PgConn().PID())).Close()
}

// parseProblem is what pgx found wrong, unless saying so could quote part of a password.
func parseProblem(err error) string {
	parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err)
	if !ok {
		return ""
	}
	anonymous := *parseErr
	anonymous.ConnString = ""
	problem := strings.TrimPrefix(anonymous.Error(), "cannot parse ``: ")
	if strings.HasPrefix(problem, "failed to parse as") {
		return ""
	}
	return ": " + problem
}

// dial connects to the user's database, whatever its schema. The caller closes the pool.
func dial(cmd *cobra.Command, adjust ...func(*pgxpool.Config)) (*pgxpool.Pool, error) {
	config, err := databaseConfig(cmd)
	if err != nil {
		return nil, err
	}
	for _, f := range adjust {
		f(config)
	}
	pool, err := pgxpool.NewWithConfig(cmd.Context(), config)
	if err != nil {
		return nil, err
	}
	pooled := false
	err = pool.AcquireFunc(cmd.Context(), func(conn *pgxpool.Conn) (err error) {
		pooled, err = pooler.Detect(cmd.Context(), conn.Conn().PgConn())
		return err
	})
	if err != nil {
		pool.Close()
		return nil, withHint(err, databaseHint)
	}
	if !pooled {
		return pool, nil
	}
	config = pool.Config()
	pool.Close()
	usePoolerSafeMode(config)
	return pgxpool.NewWithConfig(cmd.Context(), config)
}

// usePoolerSafeMode chooses an exec mode that works through any pooler, unless the user has chosen one.
func usePoolerSafeMode(config *pgxpool.Config) {
	if !strings.Contains(config.ConnString(), "default_query_exec_mode") {
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
}

// connect is dial for a command that needs a current schema.
func connect(cmd *cobra.Command, adjust ...func(*pgxpool.Config)) (*pgxpool.Pool, error) {
	pool, err := dial(cmd, adjust...)
	if err != nil {
		return nil, err
	}
	if err := schema.Check(cmd.Context(), pool); err != nil {
		pool.Close()
		return nil, err
	}
	return pool, nil
}

// withDatabase makes a command's RunE of a function that needs a connection from its start.
func withDatabase(run func(cmd *cobra.Command, args []string, pool *pgxpool.Pool) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		pool, err := connect(cmd)
		if err != nil {
			return err
		}
		defer pool.Close()
		return run(cmd, args, pool)
	}
}
