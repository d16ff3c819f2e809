// Withpostgres runs a command with TEST_DATABASE_URL set to a temporary server, so that the tests of
// all packages share one server and one template.
//
//	go run ./internal/dev/withpostgres go test ./...
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/stintq/stint/internal/freshdb"
	_ "github.com/stintq/stint/internal/localpg/download" // for a machine with no Postgres
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "withpostgres:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return errors.New(`give a command, such as "go test ./..."`)
	}
	server, err := freshdb.StartServer(context.Background())
	if err != nil {
		return err
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "TEST_DATABASE_URL="+server.URL())
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return errors.Join(cmd.Run(), server.Stop())
}
