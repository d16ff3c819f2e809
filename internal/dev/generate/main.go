// Generate writes the files that derive from sql/ and the hand-written migrations: the migration
// that has the functions and views that changed, sql/schema.sql, and the package db.
//
// It runs from the repository's root, as "make generate" or "make check-generated".
package main

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/signal"

	"github.com/stintq/stint/internal/schema"
)

const schemaFile = "sql/schema.sql"

// The functions are always the last migration, since they may use any table.
var functionsFile = fmt.Sprintf("migrations/%05d_functions.sql", schema.Version)

func main() {
	check := flag.Bool("check", false, "change nothing, and fail if a generated file is stale")
	sqlc := flag.String("sqlc", "sqlc", "the sqlc `program`")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := generate(ctx, *sqlc, *check)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func generate(ctx context.Context, sqlc string, check bool) error {
	emit := os.WriteFile
	if check {
		emit = compare
	}

	functions, err := functionsMigration(os.DirFS("."), functionsFile)
	if err != nil {
		return err
	}
	if err := checkFrozen(os.DirFS("."), functionsFile, functions); err != nil {
		return err
	}
	if err := emit(functionsFile, functions, 0o644); err != nil {
		return err
	}
	dump, err := dumpSchema(ctx, os.DirFS("migrations"))
	if err != nil {
		return err
	}
	if err := emit(schemaFile, dump, 0o644); err != nil {
		return err
	}

	if !check {
		if err := writeQueries(ctx, sqlc); err != nil {
			return err
		}
	}
	sum, err := seal(os.DirFS("."))
	if err != nil {
		return err
	}
	return emit(sealFile, sum, 0o644)
}

// compare is os.WriteFile for a check: it fails unless the file already holds want.
func compare(name string, want []byte, _ fs.FileMode) error {
	if have, err := os.ReadFile(name); err != nil || string(have) != string(want) {
		return stale(name)
	}
	return nil
}

func stale(name string) error { return fmt.Errorf(`%s is stale: run "make generate"`, name) }
