package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/stintq/stint/internal/localpg"
	_ "github.com/stintq/stint/internal/localpg/download" // for a machine with no Postgres
)

// serverSettings are what differs from Postgres's defaults, or must not.
var serverSettings = map[string]string{
	"fsync":                    "on",
	"synchronous_commit":       "on",
	"full_page_writes":         "on",
	"shared_buffers":           "2GB",
	"max_wal_size":             "16GB",
	"checkpoint_timeout":       "30min",
	"max_connections":          "300",
	"random_page_cost":         "1.1",
	"jit":                      "off",
	"shared_preload_libraries": "pg_stat_statements",
}

// server is the one Postgres of a run.
type server struct {
	postgres  *localpg.Server
	url       *url.URL
	version   int
	node      string
	templates map[templateKey]string
	databases int
}

type templateKey struct {
	driver, program string
	backlog
}

func startServer(ctx context.Context, node string) (*server, error) {
	postgres, err := localpg.Start(ctx, localpg.Config{Settings: serverSettings})
	if err != nil {
		return nil, err
	}
	s := &server{postgres: postgres, node: node, templates: map[templateKey]string{}}
	if s.url, err = url.Parse(postgres.URL()); err == nil {
		err = s.scan(ctx, &s.version, "SELECT current_setting('server_version_num')::int")
	}
	if err != nil {
		return nil, errors.Join(err, postgres.Stop())
	}
	return s, nil
}

// scan reads one value on a connection of its own.
func (s *server) scan(ctx context.Context, into any, query string, args ...any) error {
	conn, err := pgx.Connect(ctx, s.url.String())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.QueryRow(ctx, query, args...).Scan(into)
}

func (s *server) urlOf(database string) string {
	u := *s.url
	u.Path = "/" + database
	return u.String()
}

// execAt runs statements on a connection of their own.
func execAt(ctx context.Context, url string, statements ...string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

func (s *server) create(ctx context.Context, template string) (string, error) {
	s.databases++
	name := fmt.Sprintf("bench_%d", s.databases)
	statement := "CREATE DATABASE " + name + " TEMPLATE " + template
	if s.version >= 150000 {
		statement += " STRATEGY FILE_COPY" // the default writes the whole backlog to the WAL
	}
	return name, execAt(ctx, s.url.String(), statement)
}

func (s *server) drop(ctx context.Context, name string) error {
	return execAt(ctx, s.url.String(), "DROP DATABASE "+name+" WITH (FORCE)")
}

// template returns a database with the system's schema and the backlog, made on first use.
func (s *server) template(ctx context.Context, sys *system, b backlog) (string, error) {
	key := templateKey{sys.driver, sys.program, b}
	if name, ok := s.templates[key]; ok {
		return name, nil
	}
	name, err := s.create(ctx, "template0")
	if err != nil {
		return "", err
	}
	url := s.urlOf(name)
	if err := s.migrate(ctx, sys, url, b.prompt); err != nil {
		return "", err
	}
	later := backlog{options: "jsonb_build_object('run_at', now() + interval '1 day', 'priority', -10)"}
	if err := fill(ctx, url, sys, later, b.jobs, b.jobs+b.tomorrow); err != nil {
		return "", err
	}
	if err := fill(ctx, url, sys, b, 0, b.jobs); err != nil {
		return "", err
	}
	if err := vacuumFilled(ctx, url); err != nil {
		return "", err
	}
	s.templates[key] = name
	return name, nil
}

// vacuumFilled analyzes, and leaves autovacuum no reason to visit during someone's trial. It skips
// empty tables: statistics that call a table empty give any system bad plans once it fills.
func vacuumFilled(ctx context.Context, url string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var tables string
	err = conn.QueryRow(ctx, `SELECT coalesce(string_agg(relid::regclass::text, ', '), '')
		FROM pg_stat_user_tables WHERE pg_relation_size(relid) > 0`).Scan(&tables)
	if err != nil || tables == "" {
		return err
	}
	_, err = conn.Exec(ctx, "VACUUM (ANALYZE) "+tables)
	return err
}

func (s *server) migrate(ctx context.Context, sys *system, url string, prompt bool) error {
	err := execAt(ctx, url, "CREATE EXTENSION pg_stat_statements", "CREATE TABLE effects (n bigint NOT NULL)")
	if err != nil {
		return err
	}
	c, err := startChild(ctx, s.node, sys, spec{
		settings: settings{Pool: 4}, Driver: sys.driver, URL: url, Queues: queueNames(1), Prompt: prompt,
	})
	if err != nil {
		return err
	}
	defer c.close()
	_, err = c.ask(request{Op: opMigrate})
	return err
}

// fill enqueues the jobs from to end-1, as two bulk producers would.
func fill(ctx context.Context, url string, sys *system, b backlog, from, end int) error {
	const producers, chunk = 2, 10_000
	group, ctx := errgroup.WithContext(ctx)
	for i := 0; i < producers && from+i*chunk < end; i++ {
		group.Go(func() error {
			conn, err := pgx.Connect(ctx, url)
			if err != nil {
				return err
			}
			defer conn.Close(ctx)
			for n := from + i*chunk; n < end; n += producers * chunk {
				if _, err := conn.Exec(ctx, sys.fill(b), n, min(n+chunk, end)-1); err != nil {
					return fmt.Errorf("fill %s: %w", sys.name, err)
				}
			}
			return nil
		})
	}
	return group.Wait()
}
