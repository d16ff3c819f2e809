// Package freshdb makes the databases that tests get, for both stinttest and testdb. Users link it,
// so it must not import the Postgres downloader.
package freshdb

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Patience is how long a test waits for something that should happen at once.
const Patience = 30 * time.Second

// Empty returns the URL of a fresh database with no schema, which lasts as long as the test.
func Empty(t testing.TB) string {
	t.Helper()
	return clone(t, "template0")
}

// Connect returns a pool that is closed when the test ends. It has 8 connections, unless the URL
// sets pool_max_conns.
func Connect(t testing.TB, databaseURL string) *pgxpool.Pool {
	t.Helper()
	config, err := pgxpool.ParseConfig(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(databaseURL, "pool_max_conns") {
		config.MaxConns = 8
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		closed := make(chan struct{})
		go func() { pool.Close(); close(closed) }()
		select {
		case <-closed:
		case <-time.After(Patience):
			t.Errorf("%d connections were never returned to the pool", pool.Stat().AcquiredConns())
		}
	})
	return pool
}

// Name returns an unused name for a database or a role.
func Name() string { return "stint_test_" + strings.ToLower(rand.Text()[:12]) }

// strategy is the clause of CREATE DATABASE that suits the server. Copying files takes half the work
// of the default, which logs every page, but forces two checkpoints. Those are cheap only without fsync.
var strategy = sync.OnceValues(func() (clause string, err error) {
	ctx := context.Background()
	conn, err := dial(ctx)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, `
		SELECT CASE WHEN current_setting('fsync') = 'off' AND current_setting('server_version_num')::integer >= 150000
		            THEN ' STRATEGY FILE_COPY' ELSE '' END`).Scan(&clause)
	return clause, err
})

func clone(t testing.TB, template string) string {
	t.Helper()
	name := Name()
	how, err := strategy()
	if err == nil {
		err = onServer("CREATE DATABASE " + name + " TEMPLATE " + template + how)
	}
	if err != nil {
		t.Fatalf("make a test database: %v", err)
	}
	t.Cleanup(func() {
		// FORCE refuses to end a session that the role may not signal. A plain DROP waits for it.
		drop := "DROP DATABASE IF EXISTS " + name
		if err := onServer(drop + " WITH (FORCE)"); err != nil && onServer(drop) != nil {
			t.Errorf("drop the test database: %v", err)
		}
	})
	return urlOf(name)
}
