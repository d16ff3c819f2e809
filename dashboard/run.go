package dashboard

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/stintq/stint/jobs"
)

// A run is an action on many jobs, as far as it has got. It goes on in the process that was sent its form, and
// any process can show it or stop it.
type run struct {
	Title, Past string
	// Left is what the jobs are that it has not reached, and Caveat what else to know of those that it has.
	Left, Caveat string
	Section      string
	Total        int
	Progress     jobs.Progress
	Ended        bool
	Error        string
}

// Settled counts the jobs that need no more watching.
func (r *run) Settled() int { return r.Progress.Done + r.Progress.Skipped - r.Progress.Pending }

// Changed counts the skipped jobs that have no cause of their own.
func (r *run) Changed() int { return r.Progress.Skipped - r.Progress.NeedForce - r.Progress.KeyTaken }

// A runner keeps a run's record up to date.
type runner struct {
	mu   sync.Mutex
	run  *run
	save func()
}

func (r *runner) update(change func(*run)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(r.run)
	r.save()
}

func (r *runner) onProgress(p jobs.Progress) { r.update(func(run *run) { run.Progress = p }) }

var errStopped = errors.New("it was stopped")

// run ends when the work does, when someone asks it to, or when it cannot say that it is still going.
func (d *dashboard) run(base context.Context, token string, out outcome) {
	ctx, stop := context.WithCancelCause(base)
	r := &runner{run: out.Run, save: func() {
		limited, cancel := context.WithTimeout(base, queryTimeout)
		defer cancel()
		if goOn, err := d.save(limited, token, out); err != nil {
			stop(err)
		} else if !goOn {
			stop(errStopped)
		}
	}}
	go func() {
		for tick := time.Tick(500 * time.Millisecond); ; r.update(func(*run) {}) {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
		}
	}()

	err := out.work(ctx, r)
	if errors.Is(err, context.Canceled) {
		err = context.Cause(ctx)
	}
	stop(nil)
	r.update(func(run *run) {
		if run.Ended = true; err != nil {
			// A job's own error may follow, which is not to be kept apart from that job.
			text, _, _ := strings.Cut(err.Error(), `: "`)
			run.Error = sentence(text)
		}
	})
}

type runPage struct {
	*record
	ID string
}

func (d *dashboard) showRun(r *http.Request) (*view, error) {
	if !d.config.AllowChanges {
		return nil, errReadOnly
	}
	found, err := d.read(r.Context(), r.FormValue("id"), "")
	if err != nil {
		return nil, err
	}
	if found == nil || found.Run == nil {
		return nil, refusal{http.StatusNotFound, "There is no such action. One is kept for a week, and the audit log has what it did."}
	}
	going := !found.Run.Ended && !found.Silent
	return &view{template: "run", Title: found.Run.Title, Section: found.Run.Section, Live: going, Brisk: going, Page: runPage{found, r.FormValue("id")}}, nil
}

func (d *dashboard) stopRun(ctx context.Context, r *http.Request) (outcome, error) {
	_, err := d.read(ctx, r.FormValue("id"), "stop")
	return outcome{Next: link("run", "id", r.FormValue("id"))}, err
}
