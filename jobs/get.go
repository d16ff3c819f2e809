package jobs

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/stintq/stint/internal/store"
)

// State is where a job is in its life. Later releases may add states.
type State string

// The states of a job, as in stint.all_jobs.
const (
	StateWaiting   State = "waiting"   // for other jobs (see [After]), or as a flow
	StateScheduled State = "scheduled" // not yet due: delayed, or backing off
	StateReady     State = "ready"     // due, and waiting for a worker
	StateRunning   State = "running"   // leased to a worker
	StateDead      State = "dead"      // a dead letter
	StateSucceeded State = "succeeded"
	StateCancelled State = "cancelled"
	StateDiscarded State = "discarded" // its handler, or whoever found its dead letter, gave up on it
	StateExpired   State = "expired"   // its expiry passed while it waited
)

// Info is a job's row of stint.all_jobs. What does not apply to the job is zero.
type Info struct {
	ID         int64           `json:"id"`
	Queue      string          `json:"queue"`
	State      State           `json:"state"`
	Payload    json.RawMessage `json:"payload"`
	Result     json.RawMessage `json:"result,omitzero"`
	Checkpoint json.RawMessage `json:"checkpoint,omitzero"` // the progress that a handler last stored

	// Progress is what a running job's handler has last reported, or zero.
	Progress JobProgress `json:"progress,omitzero"`
	// RerunOf is the job that this one repeats, and RerunAs the one that repeats it. See [BulkRerun].
	RerunOf int64 `json:"rerun_of,omitzero"`
	RerunAs int64 `json:"rerun_as,omitzero"`

	Attempts          int       `json:"attempts"`           // those that have ended since it was enqueued or replayed
	Crashes           int       `json:"crashes"`            // leases and connections lost, which use no attempt
	PossibleDuplicate bool      `json:"possible_duplicate"` // an unacknowledged attempt may have had its outside effect
	Reason            Reason    `json:"reason,omitzero"`    // why a dead letter died
	LastError         string    `json:"last_error,omitzero"`
	Errors            []Failure `json:"errors"` // the first and the last 19, oldest first

	CreatedAt   time.Time `json:"created_at,omitzero"`
	RunAt       time.Time `json:"run_at,omitzero"` // when the latest or next attempt is due
	LeasedUntil time.Time `json:"leased_until,omitzero"`
	StartedAt   time.Time `json:"started_at,omitzero"`  // of the attempt that succeeded
	FinishedAt  time.Time `json:"finished_at,omitzero"` // when it finished or died
	Worker      string    `json:"worker,omitzero"`      // the one that holds it, or held it when it ended
	Producer    string    `json:"producer,omitzero"`    // the application_name that enqueued it

	Priority       int             `json:"priority"`
	MaxAttempts    int             `json:"max_attempts,omitzero"` // zero leaves it to the handler
	IdempotencyKey string          `json:"idempotency_key,omitzero"`
	CorrelationID  string          `json:"correlation_id,omitzero"`
	Metadata       json.RawMessage `json:"metadata,omitzero"`
	OrderingKey    string          `json:"ordering_key,omitzero"`
	Tenant         string          `json:"tenant,omitzero"`
	DebounceKey    string          `json:"debounce_key,omitzero"`
	Options        json.RawMessage `json:"options,omitzero"` // the other options, as an object with their names in SQL

	Blockers   map[State]int `json:"blockers,omitzero"`   // how many of the jobs that it waits or waited for are in each state
	Regardless bool          `json:"regardless,omitzero"` // any ending of theirs counts
	Waiters    int           `json:"waiters,omitzero"`    // how many jobs wait or waited for it
	WaiterIDs  []int64       `json:"waiter_ids,omitzero"` // the first ten of them

	// CancelRequested says that it has been asked to stop, and has yet to.
	CancelRequested bool `json:"cancel_requested,omitzero"`

	FlowID   int64  `json:"flow_id,omitzero"`   // the flow whose child or undo job it is
	FlowStep string `json:"flow_step,omitzero"` // the name of that step
	Awaits   int    `json:"awaits,omitzero"`    // the Seq of the [Step] that a flow waits for
	Undoing  string `json:"undoing,omitzero"`   // how a flow that is being undone will end: undone, cancelled, discarded or expired
}

// JobProgress is how far a running job has got. A Total of zero is not known.
type JobProgress struct {
	Done  int64 `json:"done"`
	Total int64 `json:"total"`
}

// Failure is an attempt that did not succeed.
type Failure struct {
	Attempt   int       `json:"attempt"`
	Kind      string    `json:"kind"` // such as error, panic, timeout or crash
	Error     string    `json:"error"`
	StartedAt time.Time `json:"started_at,omitzero"`
	At        time.Time `json:"at"`
	Worker    string    `json:"worker,omitzero"`
}

// Get returns a job in any state, or [ErrNotFound]. Once retention has removed a finished job, one
// with an idempotency key still has its ID, Queue, State, Result, FinishedAt and key, for as long as
// the key lasts.
func Get(ctx context.Context, db DB, id int64) (*Info, error) {
	text, err := store.Queries(db).GetJob(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("get job %d: %w", id, err)
	}
	if text == "" {
		return nil, notFound(id)
	}
	info := &Info{Errors: []Failure{}}
	if err := json.Unmarshal([]byte(text), info); err != nil {
		return nil, fmt.Errorf("get job %d: %w", id, err)
	}
	info.dropNulls()
	return info, nil
}

func (info *Info) dropNulls() {
	for _, field := range []*json.RawMessage{&info.Result, &info.Checkpoint, &info.Metadata, &info.Options} {
		if string(*field) == "null" {
			*field = nil
		}
	}
}

func notFound(id int64) error {
	return store.NotFoundf("there is no job %d: it was never committed, or it finished and retention has removed it", id)
}
