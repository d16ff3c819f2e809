package secret

import (
	"errors"
	"regexp"
	"strings"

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

// maxLoggable bounds the search for a payload's values. No log line or span keeps as much.
const maxLoggable = 16 << 10

// Loggable is the text of a job's error up to where it may quote data: at an error marked by
// [Quoting], at one from Postgres that may be about a value, or at one of a library's that is known
// to quote. In what is left, such as a handler's own words, the payloads' values are hidden.
func Loggable(err error, payloads ...[]byte) string {
	text, cut := unquoted(err)
	for _, payload := range payloads {
		text = hideValues(text[:min(len(text), maxLoggable)], payload)
	}
	if cut {
		text += "; the job's stored error has the rest"
	}
	// A stack has no values, and is what a panic is debugged with.
	if _, stack, found := strings.Cut(err.Error(), stackStart); found && cut && !strings.Contains(text, stackStart) {
		text += stackStart + stack
	}
	return text
}

const stackStart = "\n\ngoroutine "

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
	// The rest goes by text: many of these errors have no type, and %v or a panic loses any.
	for _, at := range postgresError.FindAllStringSubmatchIndex(text, -1) {
		if code := text[at[2]:at[3]]; !namesOnlyObjects.MatchString(code) {
			text, cut = text[:at[0]]+"SQLSTATE "+code, true
			break
		}
	}
	for _, q := range quotations {
		if at := q.start.FindStringSubmatchIndex(text); at != nil {
			text, cut = string(q.start.ExpandString([]byte(text[:at[0]]), q.brief, text, at)), true
		}
	}
	return requestURL.ReplaceAllString(text, `$1 "$2$3"`), cut
}

var (
	postgresError = regexp.MustCompile(`(?s)(?:ERROR|FATAL): .*?\(SQLSTATE[ =](\w{5})\)`)

	// namesOnlyObjects matches the SQLSTATEs whose messages name tables, constraints and the like, and
	// no value: lost connections, constraints, transaction states, logins, conflicts, resources,
	// shutdowns and timeouts, locks, privileges, and a missing column, function or table.
	namesOnlyObjects = regexp.MustCompile(`^(08|23|25|28|40|53|57|55P03|42501|42703|42883|42P01)`)

	// requestURL is how net/http's errors start. Only the host is not data.
	requestURL = regexp.MustCompile(`\b(Get|Head|Post|Put|Patch|Delete|Options) "(https?://)(?:[^/"]*@)?([^/?#"]*)(?:[^"\\]|\\.)*"`)
)

// quotations are the starts of libraries' messages that go on to quote a value, which may come from
// a row as well as from the payload.
var quotations = []struct {
	start *regexp.Regexp
	brief string
}{
	{regexp.MustCompile(`\bpq: `), "an error from lib/pq"},
	{regexp.MustCompile(`(?:sql: Scan error on column index |can't scan into dest\[)(\d+)`), "column $1 does not fit its destination"},
	{regexp.MustCompile(`sql: converting argument |unable to encode |json: cannot unmarshal number `), "a value does not fit its type"},
	{regexp.MustCompile(`(strconv\.\w+): parsing |\bparsing time "`), "a value cannot be parsed"},
	{regexp.MustCompile(`\b(Error \d{4} \(\w{5}\)): `), "$1"}, // MySQL's
}

func quotingIn(err error) *quotingError {
	if quoting, ok := errors.AsType[*quotingError](err); ok {
		return quoting
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		// A function can raise any code with any text. A name that is not found is the program's own
		// only if it stands in the statement, and was not cast from a value.
		missing := pgErr.Code == "42703" || pgErr.Code == "42883" || pgErr.Code == "42P01"
		if namesOnlyObjects.MatchString(pgErr.Code) && pgErr.Where == "" && (!missing || pgErr.Position > 0) {
			return nil
		}
		return &quotingError{pgErr, "SQLSTATE " + pgErr.Code}
	}
	if other, ok := errors.AsType[stateError](err); ok {
		return &quotingError{other, "SQLSTATE " + other.SQLState()}
	}
	if other, ok := errors.AsType[fieldError](err); ok {
		return &quotingError{other, "SQLSTATE " + other.Field('C')}
	}
	return nil
}

// The errors of other drivers: lib/pq's and pgx 4's, and Bun's and go-pg's.
type (
	stateError interface {
		error
		SQLState() string
	}
	fieldError interface {
		error
		Field(byte) string
	}
)
