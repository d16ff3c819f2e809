// Package migrations installs and upgrades the schema "stint".
//
// It needs no extension and no superuser, only a role that may create a schema in the database or
// that owns an empty schema "stint". An application's own goose migrations are not affected.
package migrations

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/stintq/stint/internal/schema"
)

//go:embed *.sql
var files embed.FS

// Up brings the schema to this release's version, in one transaction on one connection.
//
// Any number of processes may call it at once, also through a transaction pooler: one migrates, and
// the others wait for it. If a table it must change stays locked for two seconds, as during
// pg_dump, it gives up and changes nothing, rather than make the application queue behind it.
//
// Called by the schema's owner, Up also repairs what a restore or a copy has left wrong: missing
// grants, missing rows of a schema-only dump, sequences that are behind, and job ids that were used
// twice. On a sound schema that is current or newer, it only reads.
func Up(ctx context.Context, pool *pgxpool.Pool) error {
	if needed, err := hasWork(ctx, pool); !needed {
		return err
	}
	err := migrate(ctx, pool)
	if err == nil {
		return nil
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch pgErr.Code {
		case "55P03": // lock_not_available
			return fmt.Errorf("migrate the stint schema: %w; nothing was changed: "+
				"try again once the backup or long transaction that holds its tables has ended", pgErr)
		case "25006": // read_only_sql_transaction
			return fmt.Errorf("migrate the stint schema: %w; connect to the primary, "+
				"as a role with default_transaction_read_only off", pgErr)
		case "2BP01": // dependent_objects_still_exist. Postgres's own hint is CASCADE, which would drop the user's objects.
			return fmt.Errorf("migrate the stint schema: %s: %s; nothing was changed: "+
				"drop those, migrate, and make them again", pgErr.Message, pgErr.Detail)
		case "42501": // insufficient_privilege
			return fmt.Errorf("migrate the stint schema: %w; connect as the owner of the schema, "+
				"or of the database for a first install", pgErr)
		}
	}
	return fmt.Errorf("migrate the stint schema: %w", err)
}

// mayRepairSQL tells whether the session can write, as the schema's owner.
const mayRepairSQL = `SELECT pg_catalog.pg_has_role(tableowner, 'USAGE') AND pg_catalog.current_setting('transaction_read_only') = 'off'
	FROM pg_catalog.pg_tables WHERE schemaname = 'stint' AND tablename = '_migrations'`

// hasWork reports whether the schema is outdated, or has damage that this session may repair.
func hasWork(ctx context.Context, pool *pgxpool.Pool) (bool, error) {
	if err := schema.Check(ctx, pool); err != nil {
		return errors.Is(err, schema.ErrOutdated), err
	}
	var mayRepair bool
	if err := pool.QueryRow(ctx, mayRepairSQL).Scan(&mayRepair); err != nil {
		return false, fmt.Errorf("read the stint schema's owner: %w", err)
	}
	if !mayRepair {
		return false, nil
	}
	damage, err := schema.FindDamage(ctx, pool, true)
	return len(damage) > 0, err
}

func migrate(ctx context.Context, pool *pgxpool.Pool) error {
	conn, err := stdlib.GetPoolConnector(pool).Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	joined := joinedConn{conn.(*stdlib.Conn)}

	return pgx.BeginTxFunc(ctx, joined.Conn.Conn(), pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, schema.Prepare); err != nil {
			return err
		}
		db := sql.OpenDB(joined)
		defer db.Close()
		provider, err := goose.NewProvider(goose.DialectPostgres, db, files,
			goose.WithTableName(schema.Table), goose.WithDisableGlobalRegistry(true))
		if err != nil {
			return err
		}
		if _, err := provider.Up(ctx); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, schema.Finish)
		return err
	})
}

// SQL returns what Up would do to a schema at the given version, 0 for none, as one transaction of
// plain SQL for psql or another migration tool. Up and workers accept the schema that it makes.
// It leaves the session's settings as they were, also in a transaction that goes on.
func SQL(from int) (string, error) {
	if from < 0 || from > schema.Version {
		return "", fmt.Errorf("there is no schema version %d: this release knows 0 (not installed) to %d", from, schema.Version)
	}
	return schema.Script(files, from)
}
