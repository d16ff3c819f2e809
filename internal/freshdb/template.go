package freshdb

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A Template is a migrated database that tests copy. It is made on first use, and stays on the
// server for later runs. Its name holds a hash of the migrations and of the role, which owns what is
// in it, so different releases and roles can share a server.
type Template struct {
	script func(from int) (string, error)
	up     func(context.Context, *pgxpool.Pool) error
	name   func() (string, error)
}

// NewTemplate takes the functions SQL and Up of package migrations.
func NewTemplate(script func(from int) (string, error), up func(context.Context, *pgxpool.Pool) error) *Template {
	template := &Template{script: script, up: up}
	template.name = sync.OnceValues(func() (string, error) { return template.findOrCreate(context.Background()) })
	return template
}

// Clone returns the URL of a fresh copy, which lasts as long as the test.
func (template *Template) Clone(t testing.TB) string {
	t.Helper()
	name, err := template.name()
	if err != nil {
		t.Fatalf("make a test database: %v", err)
	}
	return clone(t, name)
}

func (template *Template) findOrCreate(ctx context.Context) (string, error) {
	script, err := template.script(0)
	if err != nil {
		return "", err
	}
	conn, err := dial(ctx)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx) // which also frees the locks
	hash := sha256.Sum256([]byte(conn.Config().User + "\x00" + script))
	name := fmt.Sprintf("stint_template_%x", hash[:8])
	if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock(hashtextextended($1, 0))`, name); err != nil {
		return "", err
	}
	var exists bool
	if err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)`, name).Scan(&exists); err != nil {
		return "", err
	}
	if !exists {
		dropUnused(ctx, conn)
		if err := template.create(ctx, conn, name); err != nil {
			return "", err
		}
	}
	return name, execEach(ctx, conn, fmt.Sprintf("COMMENT ON DATABASE %s IS '%s'", name, lastUsed(time.Now())))
}

func (template *Template) create(ctx context.Context, conn *pgx.Conn, name string) error {
	// It gets its name only when it is complete, in case this process is killed.
	draft := name + "_draft"
	err := execEach(ctx, conn, "DROP DATABASE IF EXISTS "+draft+" WITH (FORCE)", "CREATE DATABASE "+draft+" TEMPLATE template0")
	if err != nil {
		return err
	}
	pool, err := pgxpool.New(ctx, urlOf(draft))
	if err != nil {
		return err
	}
	err = template.up(ctx, pool)
	pool.Close()
	if err != nil {
		return err
	}
	// A database cannot be cloned while anyone is connected to it.
	return execEach(ctx, conn, "ALTER DATABASE "+draft+" ALLOW_CONNECTIONS false", "ALTER DATABASE "+draft+" RENAME TO "+name)
}

// lastUsed is a template's comment. Comments sort by time.
func lastUsed(at time.Time) string { return "last used " + at.UTC().Format(time.RFC3339) }

// dropUnused drops the role's templates that no run has used for a day, and that none is looking up.
// No test depends on it, so it ignores errors.
func dropUnused(ctx context.Context, conn *pgx.Conn) {
	rows, _ := conn.Query(ctx, `
		WITH unused AS MATERIALIZED (
			SELECT datname FROM pg_database, shobj_description(oid, 'pg_database') AS comment
			WHERE datname ~ '^stint_template_[0-9a-f]{16}$' AND pg_get_userbyid(datdba) = current_user
			  AND comment LIKE 'last used %' AND comment < $1 COLLATE "C")
		SELECT datname::text FROM unused WHERE pg_try_advisory_lock(hashtextextended(datname, 0))`, lastUsed(time.Now().AddDate(0, 0, -1)))
	names, _ := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, name := range names {
		_, _ = conn.Exec(ctx, "DROP DATABASE "+name)
	}
}
