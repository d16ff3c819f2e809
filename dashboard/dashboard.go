// Package dashboard is stint's web dashboard, as an [http.Handler] for an application to mount
// behind its own login. "stint serve" serves the same pages.
//
// It shows queues, tenants, jobs, flows, dead letters, schedules, workers and the audit log. With
// [Config.AllowChanges] it also acts on them, one at a time or by the thousand.
package dashboard

import (
	"context"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/stintq/stint/jobs"
)

// Config adjusts a dashboard. The zero Config is read-only, and shows payloads.
type Config struct {
	// AllowChanges offers the actions, which need "operator" access. Without it, "reader" is enough.
	AllowChanges bool
	// HidePayloads keeps payloads, results, checkpoints, metadata and kept logs out of every page, so none can
	// be repaired or filtered by either. Errors, keys, ids and progress are still shown.
	HidePayloads bool
	// User names who made a request, for the note that a change leaves in the audit log. The log's
	// actor is the database role, which all of a dashboard's users share.
	User func(*http.Request) string
}

// New returns the dashboard for a pool: a *pgxpool.Pool, or [jobs.SQL] of a *sql.DB. It does no I/O.
//
// It asks for no login: wrap it in your own. It can be mounted at any path that ends in a slash,
// with or without [http.StripPrefix], since it reads only a path's last element and all its links
// are relative.
func New(pool jobs.DB, config Config) http.Handler {
	d := &dashboard{db: pool, config: config}
	d.pages = map[string]page{
		"": d.overview, "queue": d.queue, "jobs": d.jobs, "job": d.job, "dead": d.dead,
		"schedules": d.schedules, "workers": d.workers, "audit": d.audit, "step": d.step, "bulk": d.previewBulk, "run": d.showRun,
	}
	d.actions = map[string]action{
		"pause": d.pauseQueue(true), "resume": d.pauseQueue(false),
		"pause-tenant": d.pauseTenant(true), "resume-tenant": d.pauseTenant(false),
		"cancel": d.cancelJob, "reschedule": d.rescheduleJob, "signal": d.signal, "step": d.repairStep,
		"bulk": d.performBulk, "stop": d.stopRun,
		"pause-schedule": d.pauseSchedule(true), "resume-schedule": d.pauseSchedule(false), "run-schedule": d.runSchedule,
	}
	for _, verb := range verbs {
		d.pages[verb.Name], d.actions[verb.Name] = d.previewRecovery(verb), d.performRecovery(verb)
	}
	return d
}

type dashboard struct {
	db      jobs.DB
	config  Config
	origins http.CrossOriginProtection
	pages   map[string]page
	actions map[string]action
}

// A page answers a GET.
type page func(*http.Request) (*view, error)

const (
	// queryTimeout is how long a page or a single change waits for the database.
	queryTimeout = 10 * time.Second
	// maxForm has room for the largest payload, indented and URL-encoded.
	maxForm = 8 << 20

	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

func (d *dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")

	_, name := path.Split(r.URL.Path)
	var err error
	switch r.Method {
	case http.MethodGet, http.MethodHead:
		err = d.get(w, r, name)
	case http.MethodPost:
		err = d.post(w, r, name)
	default:
		header.Set("Allow", "GET, HEAD, POST")
		err = refusal{http.StatusMethodNotAllowed, "The dashboard answers only GET and POST."}
	}
	if err != nil {
		d.render(w, r, problem(r, err))
	}
}

func (d *dashboard) get(w http.ResponseWriter, r *http.Request, name string) error {
	if serveAsset(w, r, name) {
		return nil
	}
	// Relative links would miss a prefix that was asked for without its slash.
	if asked, _, _ := strings.Cut(r.RequestURI, "?"); r.URL.Path == "" && asked != "" && !strings.HasSuffix(asked, "/") {
		redirect(w, "./"+path.Base(asked)+"/")
		return nil
	}
	load, ok := d.pages[name]
	if !ok {
		return errNoPage
	}
	ctx, cancel := context.WithTimeout(r.Context(), queryTimeout)
	defer cancel()
	v, err := load(r.WithContext(ctx))
	if err == nil {
		d.render(w, r, v)
	}
	return err
}

func (d *dashboard) post(w http.ResponseWriter, r *http.Request, name string) error {
	act, ok := d.actions[name]
	switch {
	case !ok:
		return errNoPage
	case !d.config.AllowChanges:
		return errReadOnly
	case d.origins.Check(r) != nil:
		return refusal{http.StatusForbidden, "The request came from another site, so nothing was changed."}
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	if err := r.ParseForm(); err != nil {
		return refusal{http.StatusBadRequest, "The form cannot be read: " + err.Error() + "."}
	}
	return d.once(w, r, act)
}

// redirect keeps a location relative, which http.Redirect would resolve against a stripped path.
func redirect(w http.ResponseWriter, location string) {
	w.Header().Set("Location", location)
	w.WriteHeader(http.StatusSeeOther)
}
