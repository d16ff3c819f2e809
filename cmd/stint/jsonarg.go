package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/cli/input"
	"github.com/stintq/stint/internal/jsonb"
)

var errStdinTwice = usageErrorf("standard input cannot hold both the payload and --metadata")

// readJSONArg returns the one JSON value that arg gives: itself, the file after an "@", or standard
// input for "-". Postgres can store it. Its errors are usage errors that start with what.
func readJSONArg(cmd *cobra.Command, what, arg string) (json.RawMessage, error) {
	text := []byte(arg)
	if path, isFile := strings.CutPrefix(arg, "@"); isFile || arg == "-" {
		var err error
		if text, err = readJSONFile(cmd, path); err != nil {
			return nil, usageErrorf("%s: %w", what, err)
		}
	} else if mistake := input.CheckJSON(text); mistake != nil {
		return nil, withHint(usageErrorf("%s: %s", what, mistake.Message),
			`quote it for the shell, as in '{"order_id": 42}', or name a file, as in @order.json`)
	}
	if _, err := jsonb.Encode(json.RawMessage(text), jsonb.MaxPayload); err != nil {
		return nil, usageErrorf("%s: %w", what, err)
	}
	return bytes.TrimSpace(text), nil
}

func readJSONFile(cmd *cobra.Command, path string) ([]byte, error) {
	file, name, err := openInput(cmd, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(input.NewReader(interruptible(cmd.Context(), file)), maxRecord+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxRecord:
		return nil, fmt.Errorf("%s is over 16 MiB, and a payload is at most 1 MiB", name)
	case len(bytes.TrimSpace(text)) == 0:
		return nil, fmt.Errorf("%s is empty", name)
	}
	if mistake := input.CheckJSON(text); mistake != nil {
		return nil, fmt.Errorf("%s: line %d: %s", name, mistake.Line, mistake.Message)
	}
	return text, nil
}

// openInput opens a file, or standard input for "-". name is what messages call it.
func openInput(cmd *cobra.Command, path string) (file io.ReadCloser, name string, err error) {
	if path == "-" {
		return io.NopCloser(cmd.InOrStdin()), "standard input", nil
	}
	file, err = os.Open(path)
	return file, path, err
}
