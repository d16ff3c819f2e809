package store

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/stintq/stint/internal/pooler"
)

// Package jobs exports and documents these.
var (
	ErrInvalid   = errors.New("invalid argument")
	ErrNotFound  = errors.New("not found")
	ErrQueueFull = errors.New("the queue is full")
	ErrKeyTaken  = errors.New("the key is taken")
)

// Refusal is an error that names its fix.
type Refusal struct {
	Kind    error // one of this package's errors, or nil
	Message string
	Hint    string
	Cause   error // the driver's error, if the database refused
}

func (r *Refusal) Error() string {
	if r.Hint == "" {
		return r.Message
	}
	return r.Message + " (hint: " + r.Hint + ")"
}

// Is reports whether target is the refusal's kind.
func (r *Refusal) Is(target error) bool { return target == r.Kind }

func (r *Refusal) Unwrap() error { return r.Cause }

// Invalidf is fmt.Errorf for an error that is ErrInvalid.
func Invalidf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &Refusal{Kind: ErrInvalid, Message: err.Error(), Cause: err}
}

// NotFoundf is fmt.Errorf for an error that is ErrNotFound.
func NotFoundf(format string, args ...any) error {
	return &Refusal{Kind: ErrNotFound, Message: fmt.Sprintf(format, args...)}
}

// driverError is what the errors of pgx and lib/pq have in common.
type driverError interface {
	error
	SQLState() string
}

// Err gives a refusal by the database its kind and its hint. It returns any other error, and nil,
// as it is.
func Err(err error) error {
	cause, ok := errors.AsType[driverError](err)
	if _, done := errors.AsType[*Refusal](err); !ok || done {
		return err
	}
	r := &Refusal{Message: field(cause, "Message"), Hint: field(cause, "Hint"), Cause: err}
	if r.Message == "" {
		r.Message = err.Error()
	}
	switch code := cause.SQLState(); {
	case code == "ST400", code == "ST413", strings.HasPrefix(code, "22"): // 22 is data_exception
		r.Kind = ErrInvalid
	case code == "ST404":
		r.Kind = ErrNotFound
	case code == "ST409":
		r.Kind = ErrKeyTaken
	case code == "ST429":
		r.Kind = ErrQueueFull
	case pooler.Confused(code):
		r.Hint = pooler.Fix
	case !strings.Contains(r.Message, "stint") && code != "42501":
		return err
	case code == "3F000", code == "42883", code == "42P01": // no such schema, function or table
		r.Hint = `Run "stint migrate", or migrations.Up, on this database.`
	case code == "42501" && !strings.Contains(r.Message, "database"): // insufficient_privilege, but not at login
		r.Hint = "As the schema's owner, run SELECT stint.grant_access('ROLE', 'ACCESS'), with producer to enqueue, " +
			"worker to run jobs, reader to look at queues, or operator to replay and change them."
	default:
		return err
	}
	return r
}

// field reads a string field by name, since drivers agree on the names but share no type.
func field(err error, name string) string {
	if v := reflect.Indirect(reflect.ValueOf(err)); v.Kind() == reflect.Struct {
		if f := v.FieldByName(name); f.Kind() == reflect.String {
			return f.String()
		}
	}
	return ""
}
