package slots

import (
	"cmp"
	"slices"

	"github.com/stintq/stint/internal/engine/job"
)

// A run is several jobs of one ordering key that were claimed together, for a queue that is InOrder. None of them
// may commit unless those before it do. So a run is never spread over two tasks, and once one of its jobs leaves
// a batch, those after it are given back.

// sortRuns puts each run together, in order.
func sortRuns(claimed []job.Info) {
	if !slices.ContainsFunc(claimed, func(j job.Info) bool { return j.Queue.InOrder }) {
		return
	}
	key := func(j *job.Info) string {
		if j.Queue.InOrder {
			return j.Queue.Name + "\x00" + j.OrderingKey
		}
		return ""
	}
	// The first of a run may have a higher id than the rest, if it started before they were enqueued.
	slices.SortStableFunc(claimed, func(a, b job.Info) int {
		if order := cmp.Compare(key(&a), key(&b)); order != 0 || !a.Queue.InOrder || a.OrderingKey == "" {
			return order
		}
		return cmp.Or(cmp.Compare(rank(a.Follows), rank(b.Follows)), cmp.Compare(a.ID, b.ID))
	})
}

func rank(follows bool) int {
	if follows {
		return 1
	}
	return 0
}

// wholeRuns shortens a batch of the first n leases so that it cuts no run. No run is longer than a batch.
func wholeRuns(leases []*lease, n int) int {
	for n > 1 && n < len(leases) && leases[n].Follows {
		n--
	}
	return n
}

// splitBatch returns the halves of a batch, and the jobs between them whose run began in the first.
func splitBatch(batch []*lease) (first, cut, second []*lease) {
	half := len(batch) / 2
	end := half
	for end < len(batch) && batch[end].Follows {
		end++
	}
	return batch[:half:half], batch[half:end], batch[end:]
}
