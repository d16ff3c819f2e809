package schema

import (
	_ "embed"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
)

// Table is goose's history for this schema, apart from any that the application keeps.
const Table = "stint._migrations"

// Prepare opens every migrating transaction, which must be READ COMMITTED to see the work of the
// one it waited for. It takes the lock that lets one migration run at a time, and makes the schema
// and Table, which goose would make before locking, or not at all. Nothing in it outlasts the
// transaction, so it is safe behind a transaction pooler.
//
//go:embed prepare.sql
var Prepare string

// Finish follows the migrations. It repairs what a restore has left wrong, and puts back the settings
// that Prepare changed, since the transaction may be another tool's and go on.
//
//go:embed finish.sql
var Finish string

var annotation = regexp.MustCompile(`(?m)^-- \+goose .*\n`)

// Script returns the goose migrations in files that come after the given version, as one
// transaction of plain SQL that also records them.
func Script(files fs.FS, after int) (string, error) {
	names, err := fs.Glob(files, "*.sql")
	if err != nil {
		return "", err
	}
	var script strings.Builder
	script.WriteString("BEGIN ISOLATION LEVEL READ COMMITTED;\n" + Prepare)
	for _, name := range names {
		number, _, _ := strings.Cut(name, "_")
		version, err := strconv.Atoi(number)
		if err != nil {
			return "", fmt.Errorf("migration %s does not start with its version: %w", name, err)
		}
		if version <= after {
			continue
		}
		text, err := fs.ReadFile(files, name)
		if err != nil {
			return "", err
		}
		up, _, _ := strings.Cut(string(text), "-- +goose Down")
		// The record comes first, so that a script run twice fails before it changes anything.
		fmt.Fprintf(&script, "\n-- %s\nINSERT INTO %s (version_id, is_applied) VALUES (%d, true);\n\n%s\n",
			name, Table, version, strings.TrimSpace(annotation.ReplaceAllString(up, "")))
	}
	script.WriteString("\n" + Finish + "COMMIT;\n")
	return script.String(), nil
}
