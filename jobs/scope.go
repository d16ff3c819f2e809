package jobs

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/action"
	"github.com/stintq/stint/internal/store"
)

// Scope is a fixed set of dead letters, to show to a person and then to act on. A job
// that dies after the scope was fixed is not in it, even one that was replayed from it. So acting
// on a scope always ends, and acts on each job once however many callers do so.
//
// Its fields describe it; changing them does not change what it holds.
type Scope struct {
	// Count is how many dead letters it holds.
	Count int `json:"count"`
	// LeftOut counts matches that are left out for want of force. Of those, LeftOutInDoubt may have
	// had their effect, and LeftOutConflicts counts what [ForReplay] found.
	LeftOut          int       `json:"left_out"`
	LeftOutInDoubt   int       `json:"left_out_in_doubt"`
	LeftOutConflicts Conflicts `json:"left_out_conflicts"`
	// OverLimit counts matches beyond the filter's Limit.
	OverLimit int `json:"over_limit"`
	// Newest is when the last of them died. As a filter's Until, it takes up an interrupted
	// replay without the jobs that have died again.
	Newest time.Time `json:"newest,omitzero"`
	// Groups splits Count by queue and reason.
	Groups []ScopeGroup `json:"groups"`

	ids    []int64
	force  bool
	fence  time.Time
	queues string // a JSON array
	audit  string // a JSON object
}

// ScopeGroup is the part of a [Scope] that has one queue and reason.
type ScopeGroup struct {
	Queue  string `json:"queue"`
	Reason Reason `json:"reason"`
	Count  int    `json:"count"`
	// PossibleDuplicates counts those with an attempt that may have had its outside effect.
	PossibleDuplicates int `json:"possible_duplicates"`
	// Conflicts counts those that only a forced replay takes.
	Conflicts Conflicts `json:"conflicts"`
	// Oldest and Newest are when the first and the last of them died.
	Oldest time.Time `json:"oldest"`
	Newest time.Time `json:"newest"`
	// Guarantee is that of the queue's handler, or empty if none has started.
	Guarantee string `json:"guarantee"`
	// Paused and Workers, the number of live ones, say whether a replayed job would run now.
	Paused  bool `json:"paused"`
	Workers int  `json:"workers"`
}

// DeadScope fixes the dead letters that filter selects now. Without [Force] it leaves out those
// whose reason is outcome_unknown or unrecorded, and given [ForReplay] also those that have
// [Conflicts]. It changes nothing, and needs reader access.
func DeadScope(ctx context.Context, conn DB, filter DeadFilter, opts ...ActionOption) (*Scope, error) {
	o, err := action.Apply(action.Force|action.ForReplay, opts)
	if err != nil {
		return nil, err
	}
	text, err := filter.encode()
	if err != nil {
		return nil, err
	}
	found, err := store.Decode[struct {
		Scope
		IDs []int64 `json:"ids"`
	}](store.Queries(conn).DeadScope(ctx, db.DeadScopeParams{
		Filter: text, Most: int32(filter.Limit), Force: o.Force, ForReplay: o.ForReplay,
	}))
	if err != nil {
		return nil, fmt.Errorf("select dead letters: %w", err)
	}
	scope := &found.Scope
	scope.ids, scope.force, scope.fence = found.IDs, o.Force, scope.Newest

	queues := []string{}
	for _, group := range scope.Groups {
		queues = append(queues, group.Queue)
	}
	scope.queues = jsonText(slices.Compact(queues))
	// Each job's audit entry repeats the scope, so a list of ids would grow with its square.
	filter.IDs = nil
	scope.audit = jsonText(struct {
		DeadFilter
		Count int `json:"count"`
	}{filter, scope.Count})
	return scope, nil
}

// Counts is how many jobs there are in the queues of a [Scope].
type Counts struct {
	// Depth is the live jobs: waiting, scheduled, ready or running.
	Depth int `json:"depth"`
	Dead  int `json:"dead"`
}

func (s *Scope) counts(ctx context.Context, conn DB) (Counts, error) {
	row, err := store.Queries(conn).DepthAndDead(ctx, s.queues)
	return Counts{Depth: int(row.Depth), Dead: int(row.Dead)}, err
}

// jsonText encodes a value that cannot fail to encode.
func jsonText(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
