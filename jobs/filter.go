package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"time"

	queries "github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/store"
)

// Filter selects the jobs that match all of its fields that are not zero. No index serves most of them,
// so using one reads the job tables once.
type Filter struct {
	Queue         string  `json:"queue,omitzero"`
	States        []State `json:"state,omitzero"` // any of them
	Tenant        string  `json:"tenant,omitzero"`
	CorrelationID string  `json:"correlation_id,omitzero"`

	// Since and Until bound when the job was enqueued. Both ends are included.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`

	// Payload and Metadata are JSON that the job's must contain, as by Postgres's @> operator. Use a map,
	// such as map[string]any{"customer_id": 42}: a struct's zero fields would have to match too.
	Payload  any `json:"payload,omitzero"`
	Metadata any `json:"metadata,omitzero"`
}

func (f Filter) encode() (string, error) {
	text, err := jsonb.Encode(f, jsonb.MaxMetadata)
	if err != nil {
		return "", store.Invalidf("the filter: %w", err)
	}
	return text, nil
}

// List iterates over the jobs that filter selects, newest first. It needs reader access. It reads a page at
// a time and leaves no query open, so the loop may use db. Each Info has the columns of stint.all_jobs.
func List(ctx context.Context, db DB, filter Filter) iter.Seq2[*Info, error] {
	return func(yield func(*Info, error) bool) {
		text, encodeErr := filter.encode()
		params := queries.MatchingPageParams{Filter: text, BelowID: math.MaxInt64, Most: 100}
		for ; ; params.Most = 1000 {
			var page []json.RawMessage
			err := encodeErr
			if err == nil {
				page, err = store.Decode[[]json.RawMessage](store.Queries(db).MatchingPage(ctx, params))
			}
			for _, row := range page {
				info := &Info{Errors: []Failure{}}
				if err = cmp.Or(err, json.Unmarshal(row, info)); err != nil {
					break
				}
				info.dropNulls()
				if params.BelowID = info.ID; !yield(info, nil) {
					return
				}
			}
			if err != nil {
				yield(nil, fmt.Errorf("list jobs: %w", err))
			}
			if err != nil || len(page) == 0 {
				return
			}
		}
	}
}
