package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// sealFile holds a hash of sqlc's version, and of what it read and wrote. Building sqlc takes minutes,
// and with this a check needs none.
const sealFile = "db/sqlc.sha256"

const toolsFile = "tools/go.mod"

// sqlcPin finds sqlc's version in toolsFile, and any replace directive for it.
var sqlcPin = regexp.MustCompile(`github\.com/sqlc-dev/sqlc( v\S+)? => \S+( v\S+)?|github\.com/sqlc-dev/sqlc v\S+`)

// writeQueries runs sqlc, and removes the output of query files that are gone, which it leaves behind.
func writeQueries(ctx context.Context, sqlc string) error {
	outputs, err := filepath.Glob("db/*.sql.go")
	if err != nil {
		return err
	}
	for _, output := range outputs {
		source := filepath.Join("sql/queries", filepath.Base(output[:len(output)-len(".go")]))
		if _, err := os.Stat(source); err == nil {
			continue
		}
		if err := os.Remove(output); err != nil {
			return err
		}
	}
	if output, err := exec.CommandContext(ctx, sqlc, "generate").CombinedOutput(); err != nil {
		return fmt.Errorf("sqlc generate: %w\n%s", err, output)
	}
	return nil
}

// seal is what sealFile should hold.
func seal(root fs.FS) ([]byte, error) {
	// Another sqlc may write other code from the same queries.
	tools, err := fs.ReadFile(root, toolsFile)
	if err != nil {
		return nil, err
	}
	pins := sqlcPin.FindAll(tools, -1)
	if pins == nil {
		return nil, fmt.Errorf("%s does not pin a version of sqlc", toolsFile)
	}
	hash := sha256.New()
	hash.Write(bytes.Join(pins, []byte("\n")))
	for _, pattern := range []string{"sqlc.yaml", schemaFile, "sql/queries/*.sql", "db/*.go"} {
		names, err := fs.Glob(root, pattern)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			text, err := fs.ReadFile(root, name)
			if err != nil {
				return nil, err
			}
			hash.Write(fmt.Appendf(nil, "%s %x\n", name, sha256.Sum256(text)))
		}
	}
	return fmt.Appendf(nil, "%x\n", hash.Sum(nil)), nil
}
