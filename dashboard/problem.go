package dashboard

import (
	"errors"
	"net/http"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stintq/stint/jobs"
)

// A refusal is an error of the dashboard's own, in words for a page.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

var (
	errNoPage   = refusal{http.StatusNotFound, "There is no such page."}
	errReadOnly = refusal{http.StatusForbidden, "This dashboard is read-only. Start it with --allow-changes, or with AllowChanges in Go."}
)

type noQueue struct {
	refusal
	near string
}

func (e noQueue) Unwrap() error { return e.refusal }

type problemPage struct {
	Text, Detail string
	// Near is a queue whose name is a typo away from the one that was not found.
	Near string
}

// problem is the page for an error.
func problem(r *http.Request, err error) *view {
	v := &view{template: "problem", status: statusOf(err), Page: problemPage{Text: sentence(err.Error())}}
	switch v.status {
	case http.StatusNotFound:
		v.Title = "Not found"
		if missing, ok := errors.AsType[noQueue](err); ok {
			v.Page = problemPage{Text: missing.text, Near: missing.near}
		}
	case http.StatusServiceUnavailable:
		v.Title, v.Page = "The database is not answering", problemPage{Text: "This page comes back by itself when the database does.", Detail: err.Error()}
	case http.StatusInternalServerError:
		v.Title, v.Page = "The database refused", problemPage{Text: "This page comes back by itself once that is put right.", Detail: err.Error()}
	default:
		v.Title = "That cannot be done"
	}
	if v.status >= http.StatusInternalServerError {
		if v.Live = r.Method != http.MethodPost; !v.Live {
			v.Page = problemPage{Text: "The audit log shows whether the change was made.", Detail: err.Error()}
		}
	}
	return v
}

func statusOf(err error) int {
	if r, ok := errors.AsType[refusal](err); ok {
		return r.status
	}
	_, wrongState := errors.AsType[*jobs.StateError](err)
	switch {
	case errors.Is(err, jobs.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, jobs.ErrNotFound):
		return http.StatusNotFound
	case wrongState, errors.Is(err, jobs.ErrNeedsForce), errors.Is(err, jobs.ErrQueueFull),
		errors.Is(err, jobs.ErrKeyTaken), errors.Is(err, jobs.ErrTooLate):
		return http.StatusConflict
	}
	// Classes 08 and 57 are a lost connection, and a server that is starting or stopping.
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok && !strings.HasPrefix(refused.Code, "08") && !strings.HasPrefix(refused.Code, "57") {
		return http.StatusInternalServerError
	}
	return http.StatusServiceUnavailable
}
