package dashboard

import (
	"net/http"
	"time"

	"github.com/stintq/stint/jobs"
)

type progressStep struct {
	jobs.Progress
	*recoveryPage
	Ended bool
	Error string
}

// Settled counts the jobs that need no more watching.
func (s progressStep) Settled() int { return s.Done + s.Skipped - s.Pending }

// TakenByOthers counts the skipped jobs that are no longer dead.
func (s progressStep) TakenByOthers() int { return s.Skipped - s.NeedForce }

// streamRecovery acts on a scope for as long as its request lasts, and sends each step as it comes;
// the style sheet shows only the last. So leaving the page stops it, as Ctrl-C stops the command,
// and no process holds state that another behind the same load balancer would lack.
func (d *dashboard) streamRecovery(w http.ResponseWriter, r *http.Request, p *recoveryPage, how jobs.Bulk, note jobs.ActionOption) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("X-Accel-Buffering", "no") // for nginx
	response := http.NewResponseController(w)
	// A writer that cannot flush shows the page late. One whose reader has gone ends r's context.
	send := func(name string, data any) {
		_ = response.SetWriteDeadline(time.Now().Add(time.Minute))
		_ = templates().ExecuteTemplate(w, name, data)
		_ = response.Flush()
		_ = response.SetWriteDeadline(time.Time{})
	}

	v := p.view(http.StatusOK)
	v.Config = d.config
	send("progress-start", v)
	var sentAt time.Time
	how.OnProgress = func(progress jobs.Progress) {
		if time.Since(sentAt) > 500*time.Millisecond {
			send("progress-step", progressStep{Progress: progress, recoveryPage: p})
			sentAt = time.Now()
		}
	}
	send("progress-step", progressStep{Progress: jobs.Progress{Remaining: p.Scope.Count}, recoveryPage: p})
	progress, err := p.Verb.act(p.Scope, r.Context(), d.db, how, note)
	last := progressStep{Progress: progress, recoveryPage: p, Ended: true}
	if err != nil {
		last.Error = sentence(err.Error())
	}
	send("progress-step", last)
	send("foot", v)
}
