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

// ErrGrantsLost means that this role may not use a schema that has lost its privileges.
var ErrGrantsLost = errors.New("the stint schema has lost its grants, as in a restore without privileges")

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
		return fmt.Errorf(`%w: it is not installed in this database, or was loaded without its data; run "stint migrate"`, ErrOutdated)
	case have < Version:
		return fmt.Errorf(`%w: have version %d, need %d; run "stint migrate"`, ErrOutdated, have, Version)
	}
	return nil
}

// Installed returns the schema's version, or 0 if there is no schema or no record of its version.
func Installed(ctx context.Context, db DB) (int, error) {
	// The catalog is asked first, since a statement that names a missing table fails at Parse.
	// PgBouncer remembers it as prepared all the same, and closes a connection that tries it again.
	var exists, open bool
	var version int
	err := db.QueryRow(ctx, catalogSQL).Scan(&exists, &open)
	if err == nil && exists {
		err = db.QueryRow(ctx, `SELECT coalesce(max(version_id), 0) FROM `+Table).Scan(&version)
	}
	if err == nil {
		return version, nil
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && !isConnectError(err) {
		const insufficientPrivilege = "42501"
		switch {
		case pooler.Confused(pgErr.Code):
			return 0, fmt.Errorf("read the stint schema's version: %w; %s", err, pooler.Fix)
		case pgErr.Code == insufficientPrivilege && open:
			return 0, fmt.Errorf(`%w: %w; as the schema's owner, run "stint migrate"`, ErrGrantsLost, err)
		case pgErr.Code == insufficientPrivilege:
			return 0, fmt.Errorf("this role may not use stint: %w; as the schema's owner, run "+
				"SELECT stint.grant_access('ROLE', 'worker'), or 'producer', 'operator' or 'reader'", err)
		}
	}
	return 0, fmt.Errorf("read the stint schema's version: %w", err)
}

// catalogSQL needs no privilege. It tells whether Table exists, and whether a function is open to
// PUBLIC, as all are after a restore without privileges.
const catalogSQL = `SELECT EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'stint' AND tablename = '_migrations'),
	EXISTS (SELECT FROM pg_catalog.pg_proc AS p JOIN pg_catalog.pg_namespace AS n ON n.oid = p.pronamespace
		WHERE n.nspname = 'stint' AND p.proname = '_apply_grants' AND pg_catalog.has_function_privilege('public', p.oid, 'EXECUTE'))`

// isConnectError tells a refused login, which no grant on the schema fixes, from a refused query.
func isConnectError(err error) bool {
	_, ok := errors.AsType[*pgconn.ConnectError](err)
	return ok
}
