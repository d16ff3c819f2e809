package execute

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
)

const (
	// reportEvery is how often a task's progress and log are stored, if they have changed.
	reportEvery = 500 * time.Millisecond

	// A save may take a quarter of the time that its job has left, within these bounds. The job's ending waits for it.
	minSaveTime, maxSaveTime = job.AbandonAfter / 2, 5 * time.Second

	maxLogBytes = 64 << 10
	logCutMark  = "[earlier lines are cut]\n"
)

// A report is the progress and the log of a running task. Any goroutine may add to it, and none waits for the database.
type report struct {
	task *Task
	// saving is full while it is stored, so that an older state never follows a newer.
	saving chan struct{}

	mu       sync.Mutex
	progress map[int64][2]int64 // done and total by job, if they are yet to be stored
	log      []byte
	cut      bool
	logged   bool        // log is yet to be stored
	timer    *time.Timer // set while a save is due
	savedAt  time.Time
	closed   bool
	lost     bool
}

func (t *Task) reporter() *report {
	if t.report.Load() == nil {
		t.report.CompareAndSwap(nil, &report{task: t, saving: make(chan struct{}, 1), progress: map[int64][2]int64{}})
	}
	return t.report.Load()
}

// SetProgress implements [job.Reporter].
func (t *Task) SetProgress(a *job.Attempt, done, total int64) error {
	r := t.reporter()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lost {
		return job.ErrLeaseLost
	}
	r.progress[a.ID] = [2]int64{done, total}
	r.saveSoon()
	return nil
}

// Write adds to the log, of which it keeps the end.
func (r *report) Write(text []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.log, r.logged = append(r.log, text...), true; len(r.log) > 2*maxLogBytes {
		r.log, r.cut = append(r.log[:0], r.log[len(r.log)-maxLogBytes:]...), true
	}
	r.saveSoon()
	return len(text), nil
}

// saveSoon needs r.mu. A job that ends at once stores no progress.
func (r *report) saveSoon() {
	if r.timer == nil && !r.closed {
		r.timer = time.AfterFunc(max(reportEvery-time.Since(r.savedAt), reportEvery/10), func() { r.save(true) })
	}
}

// flush stores the rest of the log once the handler has returned, since that must precede the job's ending.
func (r *report) flush() {
	r.mu.Lock()
	clear(r.progress)
	hasLog := len(r.log) > 0
	r.mu.Unlock()
	if hasLog {
		r.save(false)
	}
}

func (r *report) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed = true; r.timer != nil {
		r.timer.Stop()
	}
}

// save counts its wait for another against its time, so a job's ending never waits for the time of both.
func (r *report) save(withProgress bool) {
	limit := min(max(time.Until(r.task.deadline)/4, minSaveTime), maxSaveTime)
	ctx, cancel := context.WithTimeout(r.task.executor.BaseCtx, limit)
	defer cancel()
	// A task that is interrupted must return before it is abandoned.
	stop := conn.AfterEnd(r.task.context(), minSaveTime, cancel)
	defer stop()

	r.saving <- struct{}{}
	defer func() { <-r.saving }()
	for _, params := range r.take(withProgress) {
		if err := r.task.executor.SaveReport(ctx, params); err != nil {
			r.putBack(params, err)
		}
	}
}

// putBack keeps what could not be stored for another try. A report is no reason to fail a job.
func (r *report) putBack(params db.ReportParams, err error) {
	running := r.task.context().Err() == nil
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lost = r.lost || errors.Is(err, job.ErrLeaseLost); r.lost {
		return
	}
	if _, newer := r.progress[params.ID]; !newer && params.Done >= 0 {
		r.progress[params.ID] = [2]int64{params.Done, params.Total}
	}
	if r.logged = r.logged || params.Log != ""; running {
		r.saveSoon()
	}
}

// take returns what has changed. Each job of a batch gets the batch's log.
func (r *report) take(withProgress bool) (changed []db.ReportParams) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var log string
	if r.logged {
		log = strings.ReplaceAll(strings.ToValidUTF8(string(r.log), "\uFFFD"), "\x00", "\uFFFD")
		if r.cut || len(log) > maxLogBytes {
			log = logCutMark + strings.ToValidUTF8(log[max(len(log)-maxLogBytes+len(logCutMark), 0):], "")
		}
	}
	for _, a := range r.task.Attempts {
		if progress, ok := r.progress[a.ID]; ok && withProgress {
			changed = append(changed, db.ReportParams{ID: a.ID, Token: a.Token, Done: progress[0], Total: progress[1], Log: log})
		} else if log != "" {
			changed = append(changed, db.ReportParams{ID: a.ID, Token: a.Token, Done: -1, Log: log})
		}
	}
	if clear(r.progress); r.timer != nil {
		r.timer.Stop()
	}
	r.logged, r.timer, r.savedAt = false, nil, time.Now()
	return changed
}
