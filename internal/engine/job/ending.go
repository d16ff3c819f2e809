package job

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
)

// The causes of a handler's context ending, which package worker exports.
var (
	ErrLeaseLost = errors.New("the lease was lost")
	ErrStopped   = errors.New("the worker stopped")
)

// A Cause is why an attempt did not succeed. A job's errors record it by this name.
type Cause string

// The causes.
const (
	CauseError       Cause = "error"
	CausePanic       Cause = "panic"
	CauseTimeout     Cause = "timeout"
	CauseCrash       Cause = "crash" // a lost lease or connection
	CauseStop        Cause = "stop"
	CauseCancel      Cause = "cancel"
	CauseUndecodable Cause = "undecodable"
	CauseCommit      Cause = "commit"     // the handler ended the worker's transaction
	CauseUnrecorded  Cause = "unrecorded" // sent, but the acknowledgement keeps failing
	// CauseUnacknowledged is a reported success that the application should have acknowledged. It usually has.
	CauseUnacknowledged Cause = "unacknowledged"
	CauseUnstarted      Cause = "unstarted" // given back, with no effect
)

// A Failure is how an attempt failed. The zero Failure is a success.
type Failure struct {
	Cause  Cause
	Err    error
	Advice Advice
}

// Fail returns a Failure with no advice.
func Fail(cause Cause, err error) Failure { return Failure{Cause: cause, Err: err} }

// Advice is what an error says should become of its job, as by worker.Permanent or worker.Snooze.
type Advice struct {
	Permanent, NotSent, Unready bool
	// Discard comes with no advice but NotSent and MaybeSent.
	Discard bool
	// MaybeSent overrules the others: the handler's HTTP requests show that it may have had its effect.
	MaybeSent bool
	Wait      Wait
	Delay     time.Duration
	// Reason makes the job a dead letter at once.
	Reason string
}

// The reasons that a flow may advise.
const (
	ReasonUndecodable = "undecodable"
	ReasonUndone      = "undone"
	ReasonMisuse      = "misuse"
)

// A Wait is what an [Advice]'s Delay means.
type Wait uint8

// The kinds of wait.
const (
	WaitBackoff   Wait = iota // there is no Delay
	WaitExactly               // in place of the backoff
	WaitAtLeast               // unless the backoff is longer
	WaitSnooze                // and use no attempt
	WaitThrottled             // a snooze that a rate limit asked for
)

// A Verdict is what becomes of a job that failed. With a Reason it is a dead letter. Otherwise, unless it
// is Discarded, it runs again: after Delay if Delayed, and else from the place it had.
type Verdict struct {
	Reason    string
	Discarded bool
	// Charge is what the failure uses up: "attempt", "crash" or nothing.
	Charge      string
	MayHaveSent bool
	Snoozed     bool
	Throttled   bool // a snooze that the job's errors record, and that stint._end_attempt bounds
	Delayed     bool
	AtLeast     bool // Delay is the least that a server asked for
	Delay       time.Duration
}

// An Ending is an attempt's outcome on its way to the database.
type Ending struct {
	*Attempt
	Failure
	// Verdict is set by package settle.
	Verdict Verdict
	// Result is a copy of the attempt's, which an abandoned handler may still be writing.
	Result    string
	StartedAt time.Time
	Ran       time.Duration
	// Rejections counts the times that the database has refused to record it.
	Rejections int
	// LockWait is how long it last waited for a transaction that has its job's row.
	LockWait time.Duration
}

// CompareIDs orders endings by job, which is the order in which their rows are locked.
func CompareIDs(a, b Ending) int { return cmp.Compare(a.ID, b.ID) }

// AcknowledgeManyArgs are the first five arguments of stint._acknowledge_many, with the results as text that may be
// empty. It needs endings in order of id, and the time when their transaction begins.
func AcknowledgeManyArgs(endings []Ending, worker string, began time.Time) []any {
	ids, tokens, ages := make([]int64, len(endings)), make([]int64, len(endings)), make([]int64, len(endings))
	var results []byte
	for i, e := range endings {
		ids[i], tokens[i], ages[i] = e.ID, e.Token, began.Sub(e.StartedAt).Microseconds()
		if e.Result != "" {
			results = strconv.AppendInt(append(results, `,"`...), e.ID, 10)
			results = append(append(results, `":`...), e.Result...)
		}
	}
	if results != nil {
		results[0] = '{'
		results = append(results, '}')
	}
	return []any{ids, tokens, worker, ages, string(results)}
}

// A HandOff leases the next job of an ordering key in the transaction that acknowledges the one before it.
type HandOff struct {
	// Query is to follow the acknowledgement.
	Query *pgx.QueuedQuery
	// End is to be told how the transaction went, before the acknowledged job is recorded.
	End func(error)
}

const maxErrorBytes = 8 << 10

// Storable is text as Postgres can hold it: valid UTF-8 with no NUL, and not too long.
func Storable(text string) string {
	text = text[:min(len(text), maxErrorBytes+utf8.UTFMax)]
	text = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
	if len(text) <= maxErrorBytes {
		return text
	}
	cut := maxErrorBytes
	for !utf8.RuneStart(text[cut]) {
		cut--
	}
	return text[:cut]
}

// An EventKind is a step in a job's life. Package worker documents each.
type EventKind string

// The kinds of event.
const (
	EventEnqueued    EventKind = "enqueued"
	EventStarted     EventKind = "started"
	EventSucceeded   EventKind = "succeeded"
	EventRetried     EventKind = "retried"
	EventSnoozed     EventKind = "snoozed"
	EventSuspended   EventKind = "suspended"
	EventInterrupted EventKind = "interrupted"
	EventCancelled   EventKind = "cancelled"
	EventDiscarded   EventKind = "discarded"
	EventDead        EventKind = "dead"
	EventLeaseLost   EventKind = "lease_lost"
	EventRescued     EventKind = "rescued"
	EventDuplicated  EventKind = "duplicated"
)

// LateEvent is the event for an answer of stint._succeed_late.
func LateEvent(answer string) EventKind {
	if answer == "duplicate" {
		return EventDuplicated
	}
	return EventSucceeded
}
