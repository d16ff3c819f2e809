package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

// JobFilter selects the jobs that match all of its fields.
type JobFilter struct {
	Queue string
	// State also sets the order. Scheduled, ready and running jobs come earliest due first,
	// succeeded and dead ones latest first, and other finished ones highest id first.
	// Empty means all but the scheduled, latest first by [JobSummary.At].
	State jobs.State
	// Search is a whole id, correlation id, or key of any kind. Its matches
	// come highest id first, and include scheduled jobs.
	Search string
	// After is the Next of the page before.
	After string
	// Limit is the most jobs on a page, up to 1,000. Zero means 50.
	Limit int
}

// JobPage is one page of [Jobs].
type JobPage struct {
	Jobs []JobSummary `json:"jobs"`
	// Next is the After of the next page, or empty on the last.
	Next string `json:"next,omitzero"`
}

// JobSummary is a job in brief. [jobs.Get] has the rest.
type JobSummary struct {
	ID    int64      `json:"id"`
	Queue string     `json:"queue"`
	State jobs.State `json:"state"`
	// At is when the job ended or died, or else when it is due.
	At             time.Time   `json:"at"`
	Attempts       int         `json:"attempts"`
	Reason         jobs.Reason `json:"reason,omitzero"`
	IdempotencyKey string      `json:"idempotency_key,omitzero"`
	LastError      string      `json:"last_error,omitzero"`    // its first 200 characters
	PayloadStart   string      `json:"payload_start,omitzero"` // the same, unless it is stored in over 2 kB
}

// Jobs returns a page of jobs. A later page costs no more than the first. Finding the running jobs
// reads every live one, and finding those in line by ordering key reads all that have such a key.
func Jobs(ctx context.Context, conn jobs.DB, filter JobFilter) (*JobPage, error) {
	limit, err := pageLimit(filter.Limit)
	if err != nil {
		return nil, err
	}
	text, err := filter.encode()
	if err != nil {
		return nil, err
	}
	rows, err := store.Decode[[]struct {
		JobSummary
		SortedAt time.Time `json:"sorted_at"`
	}](store.Queries(conn).ListJobs(ctx, db.ListJobsParams{Filter: text, Most: limit + 1}))
	if err != nil {
		return nil, fmt.Errorf("list jobs: %w", err)
	}
	page := &JobPage{Jobs: []JobSummary{}}
	if len(rows) > int(limit) {
		rows = rows[:limit]
		page.Next = fmt.Sprintf("%d_%d", rows[limit-1].SortedAt.UnixMicro(), rows[limit-1].ID)
	}
	for _, row := range rows {
		page.Jobs = append(page.Jobs, row.JobSummary)
	}
	return page, nil
}

func (f JobFilter) encode() (string, error) {
	if err := cmp.Or(checkOptional("a queue name", f.Queue, store.MaxName), checkOptional("a search", f.Search, store.MaxKey)); err != nil {
		return "", err
	}
	if states := catalog.StateNames(); f.State != "" && !slices.Contains(states, string(f.State)) {
		return "", store.Invalidf("there is no state %q: use one of %v", f.State, states)
	}
	fields := map[string]any{"queue": f.Queue, "state": f.State, "search": f.Search}
	if id, err := strconv.ParseInt(f.Search, 10, 64); err == nil {
		fields["search_id"] = id
	}
	if f.After != "" {
		at, id, _ := strings.Cut(f.After, "_")
		micros, atErr := strconv.ParseInt(at, 10, 64)
		afterID, idErr := strconv.ParseInt(id, 10, 64)
		if atErr != nil || idErr != nil {
			return "", store.Invalidf("%q does not name a page: start again from the first", f.After)
		}
		fields["after_at"], fields["after_id"] = time.UnixMicro(micros).UTC().Format(time.RFC3339Nano), afterID
	}
	text, err := json.Marshal(fields)
	return string(text), err
}

// QueueNames returns, in order, every queue that has settings, a job in any state, or a key in use.
func QueueNames(ctx context.Context, conn jobs.DB) ([]string, error) {
	names, err := store.Decode[[]string](store.Queries(conn).QueueNames(ctx))
	if err != nil {
		return nil, fmt.Errorf("list the queues: %w", err)
	}
	return names, nil
}

func pageLimit(limit int) (int32, error) {
	if limit < 0 || limit > 1000 {
		return 0, store.Invalidf("a page's limit must be 1 to 1000, not %d", limit)
	}
	return int32(cmp.Or(limit, 50)), nil
}

func checkOptional(what, text string, limit int) error {
	if text == "" {
		return nil
	}
	return store.CheckText(what, text, limit)
}
