// Package job has the values that the parts of the engine pass to each other. A job goes through the
// parts in this order: claim, slots, execute, settle. Meanwhile upkeep renews its lease.
package job

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/secret"
)

// Info is a job as it was claimed. It does not change afterwards.
type Info struct {
	ID               int64
	Queue            *Queue
	Payload          json.RawMessage
	CreatedAt, RunAt time.Time
	IdempotencyKey   string
	Details

	// Token is the lease's. Every write on behalf of this attempt must match it.
	Token int64
	// ClaimedAt is when the claim was sent, and so no later than when the lease began.
	ClaimedAt time.Time
	// StartBy is when the job expires, by this worker's monotonic clock. Zero means never.
	StartBy time.Time
	// Counted says that the job may count against a limit of its tenant's, so that its end makes room.
	Counted bool
	// HandOffs counts the jobs of its line that this worker has had since it last claimed one.
	HandOffs int
}

// Expired reports whether it is too late for the job to start.
func (i *Info) Expired(now time.Time) bool { return !i.StartBy.IsZero() && !now.Before(i.StartBy) }

// Details are the parts of a job that most jobs do not have. stint._claim returns them as one JSON
// object, so a new one needs only a field here.
type Details struct {
	// Number counts attempts from 1. The database has how many came before this one.
	Number            int             `json:"attempts"`
	MaxAttempts       int             `json:"max_attempts"`
	Crashes           int             `json:"crashes"`
	Priority          int             `json:"priority"`
	PossibleDuplicate bool            `json:"possible_duplicate"`
	CorrelationID     string          `json:"correlation_id"`
	OutboundKey       string          `json:"outbound_key"`
	OrderingKey       string          `json:"ordering_key"`
	DebounceKey       string          `json:"debounce_key"`
	Tenant            string          `json:"tenant"`
	Metadata          json.RawMessage `json:"metadata"`
	Checkpoint        json.RawMessage `json:"checkpoint"`
	Options           Options         `json:"options"`
	// Linked says that its success may release a job that waits for it.
	Linked bool `json:"linked"`
	// Lease is what stint.acknowledge takes, if the queue [Queue.Delegates]. It must reach no log.
	Lease string `json:"lease"`
	// Follows says that it was claimed in a run, behind another job of its ordering key.
	Follows bool `json:"follows"`
	// Resumes says that it is a flow with steps on record.
	Resumes bool `json:"flow"`
}

// Options are those of stint.jobs.options that a worker acts on.
type Options struct {
	// ExpiresAt is in RFC 3339, by the database's clock.
	ExpiresAt string `json:"expires_at"`
}

// SetStartBy needs what the database's clock said during the claim. An expiry that Go cannot read, such as
// infinity, is too far off to matter.
func (i *Info) SetStartBy(dbNow time.Time) {
	if i.Options.ExpiresAt == "" {
		return
	}
	if at, err := time.Parse(time.RFC3339, i.Options.ExpiresAt); err == nil {
		i.StartBy = i.ClaimedAt.Add(at.Sub(dbNow))
	}
}

// ReadDetails decodes a claim's details, which may be nil, and then calls [Info.SetDefaults].
func (i *Info) ReadDetails(text []byte) (err error) {
	if text != nil {
		err = json.Unmarshal(text, &i.Details)
	}
	for _, raw := range []*json.RawMessage{&i.Metadata, &i.Checkpoint} {
		if string(*raw) == "null" {
			*raw = nil
		}
	}
	i.Number++
	i.SetDefaults()
	return err
}

// SetDefaults fills in the details that every job has, though few store them.
func (i *Info) SetDefaults() {
	i.MaxAttempts = cmp.Or(i.MaxAttempts, i.Queue.MaxAttempts)
	if i.CorrelationID == "" {
		i.CorrelationID = strconv.FormatInt(i.ID, 10)
	}
	if i.OutboundKey == "" {
		i.OutboundKey = i.outboundKey()
	}
}

// outboundKey is as in stint._outbound_key.
func (i *Info) outboundKey() string {
	name := append(make([]byte, 0, 128), i.Queue.Name...)
	name = binary.BigEndian.AppendUint64(append(name, 0, 'i'), uint64(i.ID))
	return KeyOf(binary.BigEndian.AppendUint64(name, uint64(i.CreatedAt.UnixMicro())))
}

// KeyOf is a version 8 UUID cut from a SHA-256. Outside services remember these keys, so neither
// this nor what its callers pass must ever change.
func KeyOf(name []byte) string {
	sum := sha256.Sum256(name)
	sum[6] = sum[6]&0x0f | 0x80
	sum[8] = sum[8]&0x3f | 0x80

	text := hex.AppendEncode(make([]byte, 0, 36), sum[:4])
	for _, group := range [][]byte{sum[4:6], sum[6:8], sum[8:10], sum[10:16]} {
		text = hex.AppendEncode(append(text, '-'), group)
	}
	return string(text)
}

// Size is about how much memory the job takes.
func (i *Info) Size() int { return len(i.Payload) + len(i.Metadata) + len(i.Checkpoint) }

// MarshalZerologObject adds the fields that name the job in a log.
func (i *Info) MarshalZerologObject(line *zerolog.Event) {
	line.Int64("job_id", i.ID).Str("queue", i.Queue.Name).Int("attempt", i.Number).Str("correlation_id", i.CorrelationID)
}

// Loggable is the text of err, cut short and with nothing of the job's payload in it.
func (i *Info) Loggable(err error) string { return Storable(secret.Loggable(err, i.Payload)) }

// An Attempt is a claimed job, with what its handler makes of it. The parts know it by its address.
type Attempt struct {
	Info
	// View caches the *worker.JobInfo that middleware and events are given.
	View atomic.Value
	// Afresh says that a flow has put a further step on record, so that its earlier failures no longer count.
	Afresh atomic.Bool
	// HandedOff says that its acknowledgement has leased the next job of its line.
	HandedOff atomic.Bool
	// Unanswered is the token of a hand-off that may have done so without our knowing. Once the attempt's
	// outcome is recorded, that transaction has ended.
	Unanswered atomic.Int64

	// The rest belongs to the goroutine that runs the handler.

	// Job is the *worker.Job that the handler is given.
	Job any
	// Result is JSON, or empty. ResultErr is why the handler's result cannot be stored.
	Result    string
	ResultErr error
	// OnSuccess is to run in the transaction that acknowledges the job.
	OnSuccess      []func(context.Context, pgx.Tx) error
	SaveCheckpoint func(ctx context.Context, a *Attempt, progress string) error
	Reporter       Reporter
}

// A Reporter takes an attempt's progress, from any goroutine, and does not block.
type Reporter interface {
	SetProgress(a *Attempt, done, total int64) error
}

// AbandonAfter is how long an interrupted handler gets to return and say what happened.
// Then its job's outcome is decided without it, though it keeps its slot until it returns.
const AbandonAfter = time.Second

// A Task is one call of a handler, for one job or a batch. Package execute makes it, and a slot runs it.
type Task interface {
	// Run blocks until the handler has returned.
	Run()
	// Interrupt ends the handler's context and its transaction. Only the first cause counts. It does not block.
	Interrupt(Cause)
	// InHandler reports whether it is in users' code just now, and not only cleaning up after that.
	InHandler() bool
}
