package jobs

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/store"
)

const maxBlockers = 100_000

// After keeps the job in [StateWaiting] until each of these jobs, its blockers, has succeeded. They
// may be in any queues. Given more than once, the lists add up. With no ids the job does not wait.
//
// A blocker that is a dead letter holds the job until a replay succeeds or someone resolves it. One
// that is cancelled or discarded, or expires, cancels the job. See also [Regardless].
//
// An id that no job has is [ErrNotFound], and aborts a transaction. A job may have 100,000 blockers.
// Neither it nor they may have a [DebounceKey].
func After(ids ...int64) Option {
	ids = slices.Clone(ids)
	return func(o *options) {
		earlier, _ := o.rare["after"].([]int64)
		all := append(append([]int64{}, earlier...), ids...)
		if o.set("after", all); len(all) > maxBlockers {
			o.refuse(store.Invalidf("%d blockers are more than the 100,000 that a job may have; "+
				"let one job wait for each 100,000, and this job for those", len(all)))
		} else if len(ids) > 0 && slices.Min(ids) < 1 {
			o.refuse(store.Invalidf("cannot wait for job %d: an id is positive, as in the Ref that an enqueue returns", slices.Min(ids)))
		}
	}
}

// Regardless goes with [After]. Each blocker then counts from its first ending of any kind, a dead
// letter included, and the handler learns from [Blockers] how they fared.
func Regardless() Option {
	return func(o *options) { o.set("regardless", true) }
}

func (o *options) checkAfter() {
	_, after := o.rare["after"]
	if _, regardless := o.rare["regardless"]; regardless && !after {
		o.refuse(store.Invalidf("Regardless is given without After, which lists the jobs to wait for"))
	}
	if after && o.DebounceKey != "" {
		o.refuse(store.Invalidf("a job that waits for others cannot have a debounce key; let it enqueue the debounced job"))
	}
}

// IDs returns the ids of refs, for [After].
func IDs(refs []Ref) []int64 {
	ids := make([]int64, len(refs))
	for i, ref := range refs {
		ids[i] = ref.ID
	}
	return ids
}

// Lost is the state of a blocker whose history was gone before its waiter's enqueue committed.
// See [ReasonBlockerLost].
const Lost = State("lost")

// Blocker is a job that another waits or waited for, as it is now.
type Blocker struct {
	ID        int64           `json:"id"`
	Queue     string          `json:"queue,omitzero"`
	State     State           `json:"state"`
	Result    json.RawMessage `json:"result,omitzero"` // nil if it stored none
	Reason    Reason          `json:"reason,omitzero"` // why a dead letter died
	LastError string          `json:"last_error,omitzero"`
}

// Blockers iterates over the jobs that job id waits or waited for, by id. Their states and results
// last as long as that job does, whatever their own queues' retention. An unknown id is [ErrNotFound].
//
// It reads a page at a time and leaves no query open, so the loop may use db, a handler's transaction too.
func Blockers(ctx context.Context, db DB, id int64) iter.Seq2[Blocker, error] {
	return func(yield func(Blocker, error) bool) {
		for afterID, more := int64(0), true; more; {
			var page []Blocker
			var err error
			if page, more, err = blockersAfter(ctx, db, id, afterID); err != nil {
				yield(Blocker{}, fmt.Errorf("list the blockers of job %d: %w", id, err))
				return
			}
			for _, blocker := range page {
				if afterID = blocker.ID; !yield(blocker, nil) {
					return
				}
			}
		}
	}
}

func blockersAfter(ctx context.Context, conn DB, id, afterID int64) (blockers []Blocker, more bool, err error) {
	text, err := store.Queries(conn).ListBlockers(ctx, db.ListBlockersParams{ID: id, AfterID: afterID})
	if err != nil {
		return nil, false, err
	}
	if text == "" {
		return nil, false, notFound(id)
	}
	var page struct {
		Blockers []struct {
			Blocker
			Result string `json:"result"`
		} `json:"blockers"`
		More bool `json:"more"`
	}
	if err := json.Unmarshal([]byte(text), &page); err != nil {
		return nil, false, err
	}
	for _, row := range page.Blockers {
		if row.Result != "" {
			row.Blocker.Result = json.RawMessage(row.Result)
		}
		blockers = append(blockers, row.Blocker)
	}
	return blockers, page.More, nil
}
