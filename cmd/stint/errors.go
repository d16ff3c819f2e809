package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/store"
)

// usageError is a mistake in the command line. It exits with 2.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usageErrorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// hintedError is an error with the next step to take.
type hintedError struct {
	error
	hint string
}

func (e hintedError) Unwrap() error { return e.error }

// withHint adds a "hint:" line to the report of err. It returns nil for nil.
func withHint(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return hintedError{err, fmt.Sprintf(format, args...)}
}

// report prints the error that ended cmd, and returns the exit code.
func report(cmd *cobra.Command, err error) int {
	message := err.Error()
	if refusal, ok := errors.AsType[*store.Refusal](err); ok {
		message = strings.Replace(message, refusal.Error(), refusal.Message, 1) // its hint gets a line
	}
	if errors.Is(err, context.Canceled) {
		message = "interrupted"
	}
	cmd.PrintErrln("stint:", sanitize(message))
	if hint := hintFor(cmd, err); hint != "" {
		cmd.PrintErrln("hint:", sanitize(hint))
	}
	if _, ok := errors.AsType[usageError](err); ok {
		return 2
	}
	return 1
}

func hintFor(cmd *cobra.Command, err error) string {
	if hinted, ok := errors.AsType[hintedError](err); ok {
		return hinted.hint
	}
	if errors.Is(err, store.ErrQueueFull) {
		return `try again once workers have caught up, or raise the limit with "stint queue set QUEUE --max-depth N"`
	}
	if refusal, ok := errors.AsType[*store.Refusal](err); ok && refusal.Hint != "" {
		return refusal.Hint
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		if pgErr.Code == "42P05" || pgErr.Code == "26000" { // a prepared statement is repeated, or missing
			return "behind a pooler that does not track prepared statements, add default_query_exec_mode=exec to the database's URL"
		}
		if pgErr.Code == "25006" { // read_only_sql_transaction
			return "connect to the primary, as a role with default_transaction_read_only off"
		}
		return pgErr.Hint
	}
	if _, ok := errors.AsType[usageError](err); ok {
		return fmt.Sprintf("%q shows how to use it", cmd.CommandPath()+" --help")
	}
	return ""
}

var (
	urlPassword     = regexp.MustCompile(`(://[^\s:/]*:)\S*@`)
	settingPassword = regexp.MustCompile(`(?i)(password\s*=\s*)('(?:\\.|[^'])*'|[^\s&"]+)`)
)

// sanitize hides passwords, since an error may quote a misplaced argument, and spells out terminal
// escapes, since it may quote a job's text.
func sanitize(message string) string {
	message = urlPassword.ReplaceAllString(message, "${1}xxxxx@")
	message = settingPassword.ReplaceAllString(message, "${1}xxxxx")
	return strings.Map(func(r rune) rune {
		if isControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, strings.TrimSpace(message))
}
