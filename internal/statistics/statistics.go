// Package statistics counts what a worker does in its memory, and adds that to the database's
// statistics in one statement now and then. A worker that is killed loses what it had not flushed.
package statistics

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/stintq/stint/db"
)

// Outcome is how an attempt ended.
type Outcome int

// An attempt that uses up nothing, such as one that is snoozed or interrupted, has no outcome.
const (
	Succeeded Outcome = iota
	Retried
	Died
	Discarded
)

// Attempt is an attempt that has ended.
type Attempt struct {
	Queue   string
	Outcome Outcome
	// First is set for a job's first attempt since it was enqueued or replayed.
	First bool
	// DueAt is when the attempt came due, by the database's clock. Zero means just now.
	DueAt time.Time
	// Ran is set if a handler ran in this process, so that Wait and Run are known.
	Ran bool
	// Wait is from due to started, Run from then to the end, and Completion from enqueue to the end.
	Wait, Run, Completion time.Duration
	PayloadBytes          int
}

// row is part of a row of stint._statistics. One with no At is about the time of the flush.
type row struct {
	Queue              string    `json:"queue"`
	At                 time.Time `json:"at,omitzero"`
	Arrived            int64     `json:"arrived"`
	DueAgain           int64     `json:"due_again"`
	Succeeded          int64     `json:"succeeded"`
	Retried            int64     `json:"retried"`
	Died               int64     `json:"died"`
	Discarded          int64     `json:"discarded"`
	LeasesLost         int64     `json:"leases_lost"`
	PossibleDuplicates int64     `json:"possible_duplicates"`
	LargestPayload     int       `json:"largest_payload"`
	Wait               histogram `json:"wait,omitzero"`
	Run                histogram `json:"run,omitzero"`
	Completion         histogram `json:"completion,omitzero"`
}

type rowKey struct {
	queue  string
	minute int64 // since 1970, or atFlush
}

const atFlush = 0

// Recorder is safe for concurrent use, and counting never waits for the database. The zero value is ready.
type Recorder struct {
	mu   sync.Mutex
	rows map[rowKey]*row

	flushing sync.Mutex
	batch    db.RecordStatisticsParams // its Batch is empty once the database has answered
	takenAt  time.Time
}

// Ended counts an attempt.
func (r *Recorder) Ended(a Attempt) {
	minute := max(a.DueAt.Unix()/60, atFlush)
	r.mu.Lock()
	defer r.mu.Unlock()

	if due := r.row(a.Queue, minute); a.First {
		due.Arrived++
	} else {
		due.DueAgain++
	}
	now := r.row(a.Queue, atFlush)
	switch a.Outcome {
	case Succeeded:
		now.Succeeded++
	case Retried:
		now.Retried++
	case Died:
		now.Died++
	case Discarded:
		now.Discarded++
	}
	now.LargestPayload = max(now.LargestPayload, a.PayloadBytes)
	if a.Ran {
		now.Wait.add(a.Wait)
		now.Run.add(a.Run)
		if a.Outcome == Succeeded {
			now.Completion.add(a.Completion)
		}
	}
}

// LeaseLost counts a lease that ended without its worker's say.
func (r *Recorder) LeaseLost(queue string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.row(queue, atFlush).LeasesLost++
}

// PossibleDuplicate counts a success whose outside effect may have happened twice.
func (r *Recorder) PossibleDuplicate(queue string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.row(queue, atFlush).PossibleDuplicates++
}

func (r *Recorder) row(queue string, minute int64) *row {
	key := rowKey{queue, minute}
	found := r.rows[key]
	if found == nil {
		if r.rows == nil {
			r.rows = map[rowKey]*row{}
		}
		found = &row{Queue: queue}
		if minute != atFlush {
			found.At = time.Unix(60*minute, 0).UTC()
		}
		r.rows[key] = found
	}
	return found
}

// Flush adds what was counted to the database, and sends nothing if nothing was. After an error the
// next call first sends the same batch again, which the database counts once.
func (r *Recorder) Flush(ctx context.Context, conn db.DBTX) error {
	r.flushing.Lock()
	defer r.flushing.Unlock()
	if err := r.send(ctx, conn); err != nil {
		return err
	}
	if err := r.take(); err != nil {
		return err
	}
	return r.send(ctx, conn)
}

// take makes the next batch of the rows so far.
func (r *Recorder) take() error {
	r.mu.Lock()
	taken := r.rows
	r.rows = nil
	r.mu.Unlock()
	if len(taken) == 0 {
		return nil
	}

	rows := make([]*row, 0, len(taken))
	for _, row := range taken {
		rows = append(rows, row)
	}
	text, err := json.Marshal(rows)
	if err != nil {
		return fmt.Errorf("encode statistics: %w", err)
	}
	if r.batch.Number == 0 {
		r.batch.Source = rand.Int64()
	}
	r.batch.Number++
	r.batch.Batch, r.takenAt = string(text), time.Now()
	return nil
}

func (r *Recorder) send(ctx context.Context, conn db.DBTX) error {
	if r.batch.Batch == "" {
		return nil
	}
	r.batch.AgeUs = time.Since(r.takenAt).Microseconds()
	if err := db.New(conn).RecordStatistics(ctx, r.batch); err != nil {
		return fmt.Errorf("record statistics: %w", err)
	}
	r.batch.Batch = ""
	return nil
}
