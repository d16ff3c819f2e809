package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stintq/stint/internal/localpg"
	_ "github.com/stintq/stint/internal/localpg/download" // for a machine with no Postgres
	"github.com/stintq/stint/internal/schema"
)

// dumpSchema applies the migrations to a scratch database, and returns what pg_dump makes of it.
func dumpSchema(ctx context.Context, migrations fs.FS) (dump []byte, err error) {
	script, err := schema.Script(migrations, 0)
	if err != nil {
		return nil, err
	}
	serverURL := os.Getenv("TEST_DATABASE_URL")
	if serverURL == "" {
		server, startErr := localpg.Start(ctx, localpg.Config{Settings: map[string]string{"fsync": "off"}})
		if startErr != nil {
			return nil, startErr
		}
		defer func() { err = errors.Join(err, server.Stop()) }()
		serverURL = server.URL()
	}
	scratch, err := url.Parse(serverURL)
	if err != nil {
		return nil, errors.New("TEST_DATABASE_URL is not a URL")
	}

	name := "stint_generate_" + strings.ToLower(rand.Text()[:12])
	if err := execute(ctx, serverURL, "CREATE DATABASE "+name+" TEMPLATE template0"); err != nil {
		return nil, err
	}
	defer func() {
		err = errors.Join(err, execute(context.WithoutCancel(ctx), serverURL, "DROP DATABASE "+name+" WITH (FORCE)"))
	}()
	scratch.Path = "/" + name
	if err := execute(ctx, scratch.String(), script); err != nil {
		return nil, locate(err, script)
	}
	return pgDump(ctx, scratch.String())
}

func execute(ctx context.Context, databaseURL, sql string) error {
	conn, err := pgx.Connect(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}

var fileHeading = regexp.MustCompile(`(?m)^-- (\S+\.sql)$`)

// locate adds to an error from script the file and the text of the line that Postgres points at.
func locate(err error, script string) error {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	if pgErr.Position == 0 {
		return fmt.Errorf("%w\n%s", err, strings.TrimSpace(pgErr.Detail+"\n"+pgErr.Where))
	}
	before := string([]rune(script)[:pgErr.Position-1])
	line, _, _ := strings.Cut(script[strings.LastIndexByte(before, '\n')+1:], "\n")
	file := "migrations"
	for _, heading := range fileHeading.FindAllStringSubmatch(before, -1) {
		file = heading[1]
	}
	return fmt.Errorf("%s: %w\n\t%s", file, err, strings.TrimSpace(line))
}

func pgDump(ctx context.Context, databaseURL string) ([]byte, error) {
	bin, err := localpg.BinDir(ctx)
	if err != nil {
		return nil, err
	}
	program, err := exec.LookPath(filepath.Join(bin, "pg_dump"))
	if err != nil {
		program = "pg_dump" // a downloaded server comes without it
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, "--schema-only", "--schema=stint", "--no-owner", "--encoding=UTF8", "--dbname", databaseURL)
	cmd.Stderr = &stderr
	dump, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("pg_dump: %w\n%s", err, &stderr)
	}
	return normalize(dump), nil
}

var (
	// noise is what differs between runs or versions of pg_dump, and its heading for each object.
	noise = regexp.MustCompile(`(?m)^(--\n-- (Name: |PostgreSQL database dump).*\n--|-- Dumped (from|by) .*|` +
		`\\(un)?restrict .*|SET \w+ = .*;|SELECT pg_catalog\.set_config\('search_path'.*)\n| CONSTRAINT \w+_not_null\b`)
	blankLines = regexp.MustCompile(`\n{3,}`)

	view         = regexp.MustCompile(`(?ms)^CREATE VIEW .*?;$`)
	onlyRelation = regexp.MustCompile(`(?s)\n   FROM (?:stint\.\w+|\( SELECT.*\)) (\w+)(?:\n  (?:WHERE|GROUP BY) [^\n]*)*;$`)
)

// unqualify writes a view of one relation without that relation's alias, as PostgreSQL does from 16 on.
func unqualify(view []byte) []byte {
	from := onlyRelation.FindSubmatch(view)
	if from == nil || bytes.Contains(view, []byte("\nUNION")) {
		return view
	}
	return regexp.MustCompile(`\b`+string(from[1])+`\.`).ReplaceAll(view, nil)
}

func normalize(dump []byte) []byte {
	dump = view.ReplaceAllFunc(dump, unqualify)
	dump = blankLines.ReplaceAll(noise.ReplaceAll(dump, nil), []byte("\n\n"))
	return fmt.Appendf(nil, "-- Code generated from the migrations by \"make generate\". DO NOT EDIT.\n\n%s\n", bytes.TrimSpace(dump))
}
