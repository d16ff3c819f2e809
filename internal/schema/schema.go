// Package schema knows which version of the database schema this release needs, and how versions
// are recorded. It does not import goose, so that a worker can check a schema without linking it.
package schema

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stintq/stint/internal/pooler"
)

// Version is the number of the last migration.
const Version = 4

// ErrOutdated means that the schema is missing, or older than Version.
var ErrOutdated = errors.New("the stint schema is not up to date")

// DB is a connection, a pool or a transaction.
type DB interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Check returns an error that names the fix unless the schema is at Version or newer.
func Check(ctx context.Context, db DB) error {
	have, err := Installed(ctx, db)
	switch {
	case err != nil:
		return err
	case have == 0:
		return fmt.Errorf(`%w: it is not installed in this database; run "stint migrate"`, ErrOutdated)
	case have < Version:
		return fmt.Errorf(`%w: have version %d, need %d; run "stint migrate"`, ErrOutdated, have, Version)
	}
	return nil
}

// Installed returns the schema's version, or 0 if there is no schema. Finding that out fails a
// statement, and with it any transaction that db is in.
func Installed(ctx context.Context, db DB) (int, error) {
	var version int
	err := db.QueryRow(ctx, `SELECT coalesce(max(version_id), 0) FROM `+Table).Scan(&version)
	if err == nil {
		return version, nil
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && !isConnectError(err) {
		if pooler.Confused(pgErr.Code) {
			return 0, fmt.Errorf("read the stint schema's version: %w; %s", err, pooler.Fix)
		}
		switch pgErr.Code {
		case "42P01", "3F000": // undefined_table, invalid_schema_name
			return 0, nil
		case "42501": // insufficient_privilege
			return 0, fmt.Errorf("this role may not use stint: %w; as the schema's owner, run "+
				"SELECT stint.grant_access('ROLE', 'worker'), or 'producer', 'operator' or 'reader'", err)
		}
	}
	return 0, fmt.Errorf("read the stint schema's version: %w", err)
}

// isConnectError tells a refused login, which no grant on the schema fixes, from a refused query.
func isConnectError(err error) bool {
	_, ok := errors.AsType[*pgconn.ConnectError](err)
	return ok
}
