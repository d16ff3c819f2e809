package freshdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/localpg"
)

const howToGetAServer = `run "stint dev" and set TEST_DATABASE_URL to the URL that it prints, or to that of any Postgres for tests`

// StartServer starts a temporary server that gives up durability for speed.
func StartServer(ctx context.Context) (*localpg.Server, error) {
	return localpg.Start(ctx, localpg.Config{Settings: map[string]string{
		"fsync": "off", "full_page_writes": "off", "max_connections": "500",
	}})
}

// private is the server that this process started, if it did.
var private *localpg.Server

// Stop ends the private server, if there is one. It would end anyway, just after the process.
func Stop() error {
	if private == nil {
		return nil
	}
	return private.Stop()
}

var server = sync.OnceValues(func() (u *url.URL, err error) {
	address := os.Getenv("TEST_DATABASE_URL")
	if address == "" {
		if private, err = StartServer(context.Background()); err != nil {
			return nil, fmt.Errorf("TEST_DATABASE_URL is not set, and %w; %s", err, howToGetAServer)
		}
		address = private.URL()
	}
	if u, err = url.Parse(address); err != nil || !strings.HasPrefix(u.Scheme, "postgres") {
		return nil, errors.New("TEST_DATABASE_URL must look like postgres://user:password@host:5432/database")
	}
	return u, nil
})

// urlOf is for a database that was made on the server, which is therefore known.
func urlOf(database string) string {
	known, _ := server()
	u := *known
	u.Path = "/" + database
	// These would outrank the path, and lead every test to the same database.
	u.RawQuery = strings.Join(slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(parameter string) bool {
		return strings.HasPrefix(parameter, "dbname=") || strings.HasPrefix(parameter, "database=")
	}), "&")
	return u.String()
}

func dial(ctx context.Context) (*pgx.Conn, error) {
	u, err := server()
	if err != nil {
		return nil, err
	}
	config, err := pgxpool.ParseConfig(u.String()) // which takes out a pool's parameters
	if err != nil {
		return nil, fmt.Errorf("TEST_DATABASE_URL: %w", err)
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, Patience)
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, howToGetAServer)
	}
	return conn, nil
}

// onServer runs sql on a connection of its own, so that nothing stays open between tests.
func onServer(sql string) error {
	ctx := context.Background()
	conn, err := dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return execEach(ctx, conn, sql)
}

func execEach(ctx context.Context, conn *pgx.Conn, statements ...string) error {
	for _, sql := range statements {
		_, err := conn.Exec(ctx, sql)
		if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == "42501" && strings.HasPrefix(sql, "CREATE DATABASE") {
			return fmt.Errorf("%w; have a superuser run ALTER ROLE %s CREATEDB", err, pgx.Identifier{conn.Config().User}.Sanitize())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", sql, err)
		}
	}
	return nil
}
