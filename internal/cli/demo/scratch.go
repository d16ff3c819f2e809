package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const scratchPrefix = "stint_demo_"

// ErrNoScratch means that the user's server could not be reached, or would not make a database.
var ErrNoScratch = errors.New("cannot make a scratch database")

// scratch is a database that the demo made. CREATE and DROP DATABASE are all that the demo ever
// sends to the user's own.
type scratch struct {
	server *pgx.ConnConfig
	name   string
}

// createScratch returns a scratch to drop whenever one may exist, even with an error.
func createScratch(ctx context.Context, server *pgx.ConnConfig) (*scratch, error) {
	conn, err := pgx.ConnectConfig(ctx, server)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoScratch, err)
	}
	// If Ctrl-C cut this short, the server could finish the database after it had been dropped.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	defer conn.Close(ctx)

	s := &scratch{server: server, name: scratchPrefix + strings.ToLower(rand.Text()[:8])}
	if _, err = conn.Exec(ctx, "CREATE DATABASE "+s.name+" TEMPLATE template0"); err == nil {
		return s, nil
	}
	if _, refused := errors.AsType[*pgconn.PgError](err); refused {
		s = nil
	}
	return s, fmt.Errorf("%w: %w", ErrNoScratch, err)
}

func (s *scratch) drop() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, s.server)
	if err == nil {
		defer conn.Close(ctx)
		// Without FORCE, Postgres waits for the killed workers' sessions to go. With it, a role that
		// is no superuser is refused whenever autovacuum is in the database.
		if _, err = conn.Exec(ctx, "DROP DATABASE IF EXISTS "+s.name); err != nil {
			_, err = conn.Exec(ctx, "DROP DATABASE IF EXISTS "+s.name+" WITH (FORCE)")
		}
	}
	if err != nil {
		return fmt.Errorf(`the scratch database is still there; run "DROP DATABASE %s": %w`, s.name, err)
	}
	return nil
}

// connect returns a pool on a scratch database of the server.
func connect(ctx context.Context, server *pgxpool.Config, name string, size int32) (*pgxpool.Pool, error) {
	config := server.Copy()
	config.ConnConfig.Database = name
	config.ConnConfig.RuntimeParams["search_path"] = "public"
	config.MaxConns, config.MinConns, config.MinIdleConns = size, 0, 0
	// A pooler may send every name to one database, which would be the user's own.
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		var reached string
		err := conn.QueryRow(ctx, "SELECT current_database()").Scan(&reached)
		if err == nil && (reached != name || !strings.HasPrefix(reached, scratchPrefix)) {
			return fmt.Errorf("reached the database %q, which is not the demo's scratch one", reached)
		}
		return err
	}
	return pgxpool.NewWithConfig(ctx, config)
}
