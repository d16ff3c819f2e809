package jobs

import (
	"cmp"
	"math"
	"time"

	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/store"
)

// An Option sets something about a job as it is enqueued. Of two that set the same thing, the later
// wins. A key is 1 to 512 bytes of UTF-8: an empty one is [ErrInvalid], rather than no key.
type Option func(*options)

type options struct {
	columns
	rare map[string]any // the fields of the SQL functions' "options"
	err  error          // the first refusal

	inheritedTenant string // for a job with a key, whose holder may then be of any tenant
}

// columns are the options that are arguments of stint.enqueue. Each is zero if it was not given.
type columns struct {
	IdempotencyKey string    `json:"idempotency_key,omitzero"`
	RunAt          time.Time `json:"run_at,omitzero"`
	Delay          interval  `json:"delay,omitzero"`
	Priority       int       `json:"priority,omitzero"`
	MaxAttempts    int       `json:"max_attempts,omitzero"`
	CorrelationID  string    `json:"correlation_id,omitzero"`
	Metadata       rawJSON   `json:"metadata,omitzero"`
	OrderingKey    string    `json:"ordering_key,omitzero"`
	Tenant         string    `json:"tenant,omitzero"`
	DebounceKey    string    `json:"debounce_key,omitzero"`
}

// arguments returns what follows the payload in enqueueSQL and publishSQL.
func (c *columns) arguments() []any {
	return []any{
		orNull(c.IdempotencyKey), orNull(c.RunAt), orNull(time.Duration(c.Delay).Microseconds()),
		orNull(int64(c.Priority)), orNull(int64(c.MaxAttempts)), orNull(c.CorrelationID), orNull(string(c.Metadata)),
		orNull(c.OrderingKey), orNull(c.Tenant), orNull(c.DebounceKey),
	}
}

// set gives a rare option its value. Nil means none.
func (o *options) set(name string, value any) {
	if o.rare == nil {
		o.rare = map[string]any{}
	}
	if o.rare[name] = value; value == nil {
		delete(o.rare, name)
	}
}

type interval time.Duration

func (d interval) MarshalText() ([]byte, error) { return []byte(store.Interval(time.Duration(d))), nil }

type rawJSON string

func (t rawJSON) MarshalJSON() ([]byte, error) { return []byte(t), nil }

func (o *options) apply(opts []Option) error {
	for _, opt := range opts {
		if opt != nil {
			opt(o)
		}
	}
	o.refuse(o.checkKeys())
	o.checkAfter()
	return o.err
}

func (o *options) refuse(err error) { o.err = cmp.Or(o.err, err) }

func (o *options) key(what, key string) string {
	o.refuse(store.CheckText(what, key, store.MaxKey))
	return key
}

func (o *options) instant(what string, t time.Time) time.Time {
	if t.UTC().Year() < 1 || t.After(time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)) {
		o.refuse(store.Invalidf("%s must be in the years 1 to 9999, and before their last day", what))
	}
	return t.UTC().Truncate(time.Microsecond) // drivers would not agree on rounding
}

// IdempotencyKey makes the job the only one with this key in its queue. A repeat changes nothing,
// and returns the first job with [Ref].Duplicate set; it waits while the first is uncommitted. The
// key and the job's result last for 30 days after the job ends, or as the queue says. A repeat that the
// first job cannot stand for is [ErrKeyTaken].
func IdempotencyKey(key string) Option {
	return func(o *options) { o.IdempotencyKey = o.key("an idempotency key", key) }
}

// RunAt keeps the job from starting until the database's clock reaches t. The zero time means now.
func RunAt(t time.Time) Option {
	return func(o *options) { o.RunAt, o.Delay = o.instant("the time to run at", t), 0 }
}

// Delay keeps the job from starting for d, counted on the database's clock from the call, however
// old its transaction is. Zero or less means now.
func Delay(d time.Duration) Option {
	return func(o *options) { o.RunAt, o.Delay = time.Time{}, interval(max(d, 0)) }
}

// Priority ranks the job within its queue, from -100 to 100. Lower runs first; the default is 0.
func Priority(p int) Option {
	return func(o *options) {
		if o.Priority = p; p < -100 || p > 100 {
			o.refuse(store.Invalidf("priority must be from -100 to 100, not %d", p))
		}
	}
}

// MaxAttempts is how often the job may fail before it becomes a dead letter. It overrides the
// handler's limit.
func MaxAttempts(n int) Option {
	return func(o *options) {
		if o.MaxAttempts = n; n < 1 || n > math.MaxInt32 {
			o.refuse(store.Invalidf("max attempts must be from 1 to %d, not %d", math.MaxInt32, n))
		}
	}
}

// CorrelationID ties the job to a request, and to other jobs, in logs and in "stint trace". Without
// one, or with an empty one, a job has that of the job whose handler enqueued it, else its own id.
func CorrelationID(id string) Option {
	return func(o *options) {
		if o.CorrelationID = id; id != "" {
			o.key("a correlation id", id)
		}
	}
}

// Metadata travels beside the payload. It is a map or a struct: anything that encodes as a JSON
// object of up to 16 KiB. Nil means none.
func Metadata(v any) Option {
	return func(o *options) {
		text, err := jsonb.Encode(v, jsonb.MaxMetadata)
		switch {
		case err != nil:
			o.refuse(store.Invalidf("metadata: %w", err))
		case text == "null":
			text = ""
		case text[0] != '{':
			o.refuse(store.Invalidf("metadata must be a JSON object"))
		}
		o.Metadata = rawJSON(text)
	}
}

// OrderingKey makes the queue's jobs with this key run one at a time, lowest id first, whatever
// their priority. A job keeps its turn through retries; one for later joins the line when it is due.
func OrderingKey(key string) Option {
	return func(o *options) { o.OrderingKey = o.key("an ordering key", key) }
}

// Tenant says whom the job is for. Tenants take turns within a priority, so that one's backlog does
// not hold up the others, and a queue can limit how many jobs each of them runs.
//
// Without one, a job has that of the job whose handler enqueued it.
func Tenant(name string) Option {
	return func(o *options) { o.Tenant = o.key("a tenant", name) }
}

// DebounceKey folds a burst of enqueues into one job; use it with [Delay]. If the queue has a job
// with this key that no worker has yet claimed, that job takes the new payload, metadata and time to
// run, keeps its other options, and is returned with [Ref].Duplicate set. Otherwise this is a new
// job, which starts once the older has ended; the older is cancelled rather than tried again.
//
// A key that another tenant's job has is [ErrKeyTaken]. It cannot go with [IdempotencyKey].
func DebounceKey(key string) Option {
	return func(o *options) { o.DebounceKey = o.key("a debounce key", key) }
}

// ExpiresAt is the time after which no attempt starts, by the database's clock. The job then ends
// as [StateExpired], and frees its key as a cancelled one does. An attempt that is running may
// finish. The zero time means never.
//
// The database refuses a job that would expire before it is due. A debounce gives its job the new
// payload's expiry, and a replay drops the expiry.
func ExpiresAt(t time.Time) Option {
	return func(o *options) {
		o.set("expires_in", nil)
		o.set("expires_at", orNull(o.instant("the expiry", t)))
	}
}

// ExpiresIn is [ExpiresAt] for d after the call, whatever the job's delay. d must be positive.
func ExpiresIn(d time.Duration) Option {
	return func(o *options) {
		o.set("expires_at", nil)
		if o.set("expires_in", interval(d)); d <= 0 {
			o.refuse(store.Invalidf("a job must expire in a positive time, not in %v", d))
		}
	}
}
