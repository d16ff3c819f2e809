package secret

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Quoting marks err as one whose text may quote a payload. The text is unchanged, since it is stored
// beside that payload, but [Loggable] has brief in its place. It returns nil for nil.
func Quoting(brief string, err error) error {
	if err == nil {
		return nil
	}
	return &quotingError{err, brief}
}

type quotingError struct {
	error
	brief string
}

func (e *quotingError) Unwrap() error { return e.error }

// Loggable is the text of a job's error up to where it may quote the payload: at an error marked by
// [Quoting], at one of Postgres's that is about a value or was written with RAISE, or at a value that
// pgx could not encode or scan.
func Loggable(err error, payloads ...[]byte) string {
	if text, cut := unquoted(err); cut {
		return text + "; the job's stored error has the rest"
	}
	return err.Error()
}

// Flatten returns an error that wraps nothing of err's, but has its text and is as [Loggable].
func Flatten(err error) error {
	flat := errors.New(err.Error())
	if text, cut := unquoted(err); cut {
		return Quoting(text, flat)
	}
	return flat
}

func unquoted(err error) (text string, cut bool) {
	text = err.Error()
	if quoting := quotingIn(err); quoting != nil {
		if text, _, cut = strings.Cut(text, quoting.Error()); !cut {
			text = "" // A wrapper has reworded it, so any part may be the quotation.
		}
		text, cut = text+quoting.brief, true
	}
	// pgx has no type for this error.
	if before, _, found := strings.Cut(text, "unable to encode "); found {
		return before + "a value does not fit its type", true
	}
	return text, cut
}

func quotingIn(err error) *quotingError {
	if quoting, ok := errors.AsType[*quotingError](err); ok {
		return quoting
	}
	// 22 is data_exception.
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && (strings.HasPrefix(pgErr.Code, "22") || pgErr.Routine == "exec_stmt_raise") {
		return &quotingError{pgErr, "SQLSTATE " + pgErr.Code}
	}
	if scanErr, ok := errors.AsType[pgx.ScanArgError](err); ok {
		return &quotingError{scanErr, fmt.Sprintf("column %d does not fit its destination", scanErr.ColumnIndex)}
	}
	return nil
}
