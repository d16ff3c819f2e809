package freshdb

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/migrations"
)

// template returns the name of a migrated database to clone. The name holds a hash of the
// migrations and of the role, which owns what is in it. So different releases and roles can share
// a server, and later runs reuse it.
var template = sync.OnceValues(func() (string, error) {
	ctx := context.Background()
	script, err := migrations.SQL(0)
	if err != nil {
		return "", err
	}
	conn, err := dial(ctx)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx) // which also frees the lock
	hash := sha256.Sum256([]byte(conn.Config().User + "\x00" + script))
	name := fmt.Sprintf("stint_template_%x", hash[:8])
	if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock(hashtextextended($1, 0))`, name); err != nil {
		return "", err
	}
	var exists bool
	err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)`, name).Scan(&exists)
	if err != nil || exists {
		return name, err
	}

	// It gets its name only when it is complete, in case this process is killed.
	draft := name + "_draft"
	err = execEach(ctx, conn, "DROP DATABASE IF EXISTS "+draft+" WITH (FORCE)", "CREATE DATABASE "+draft+" TEMPLATE template0")
	if err != nil {
		return "", err
	}
	pool, err := pgxpool.New(ctx, urlOf(draft))
	if err != nil {
		return "", err
	}
	err = migrations.Up(ctx, pool)
	pool.Close()
	if err != nil {
		return "", err
	}
	// A database cannot be cloned while anyone is connected to it.
	return name, execEach(ctx, conn, "ALTER DATABASE "+draft+" ALLOW_CONNECTIONS false", "ALTER DATABASE "+draft+" RENAME TO "+name)
})
