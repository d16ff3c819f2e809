package jobs

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/store"
)

// deadPage is the most dead letters that [DeadLetters] holds at once. The database cuts a page
// shorter when payloads are large.
const deadPage = 500

// Reason is why a job became a dead letter. Later releases may add reasons.
type Reason string

// The reasons, as in stint.dead_letters.
const (
	ReasonExhausted      Reason = "exhausted"       // it used all its attempts
	ReasonPermanent      Reason = "permanent"       // trying again cannot help
	ReasonUndecodable    Reason = "undecodable"     // its payload does not decode or validate
	ReasonCrashed        Reason = "crashed"         // it kept losing its lease or its connection
	ReasonOutcomeUnknown Reason = "outcome_unknown" // it may or may not have had its effect
	ReasonUnrecorded     Reason = "unrecorded"      // it had its effect, which could not be recorded
	ReasonBlockerLost    Reason = "blocker_lost"    // a job that it waited for is no longer on record
	ReasonUndone         Reason = "undone"          // a flow could never go on, and has been undone
	ReasonMisuse         Reason = "misuse"          // a flow broke a rule or passed a limit
)

// DeadFilter selects the dead letters that match all of its fields. A zero field matches every
// dead letter, and so does the zero DeadFilter.
type DeadFilter struct {
	// IDs names the dead letters. Only nil matches all: an empty list matches none.
	IDs []int64 `json:"ids,omitzero"`
	// After skips ids up to and including this one, to ask for the next page.
	After  int64  `json:"after,omitzero"`
	Queue  string `json:"queue,omitzero"`
	Reason Reason `json:"reason,omitzero"`
	// Error is text that the last error contains, in any letter case. It is not a pattern.
	Error string `json:"error,omitzero"`
	// Cause selects one group of [DeadCauses], by its Cause.
	Cause         string `json:"cause,omitzero"`
	CorrelationID string `json:"correlation_id,omitzero"`
	// Since and Until bound when the job died. Both are inclusive.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Limit is the most dead letters, lowest id first, or for DeadCauses the most groups.
	Limit int `json:"limit,omitzero"`
}

// Validate returns an [ErrInvalid] for a filter that cannot be what its author meant.
func (f DeadFilter) Validate() error {
	switch {
	case f.Reason != "" && catalog.ReasonOf(f.Reason).Name == "":
		return store.Invalidf("%q is not a reason: use one of %s", f.Reason, strings.Join(catalog.ReasonNames(), ", "))
	case f.Limit < 0 || f.Limit > math.MaxInt32:
		return store.Invalidf("the limit must be from 1 to %d, or 0 for none", math.MaxInt32)
	case !f.Until.IsZero() && f.Since.After(f.Until):
		return store.Invalidf("since (%s) is after until (%s): swap them", f.Since.Format(time.RFC3339), f.Until.Format(time.RFC3339))
	}
	for _, text := range []string{f.Queue, f.Error, f.Cause, f.CorrelationID} {
		if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return store.Invalidf("a filter's text must be UTF-8 with no NUL, unlike %q", text)
		}
	}
	return nil
}

func (f DeadFilter) encode() (string, error) {
	if err := f.Validate(); err != nil {
		return "", err
	}
	text, err := json.Marshal(f)
	if err != nil {
		return "", store.Invalidf("the filter: %w", err)
	}
	return string(text), nil
}

// DeadLetters yields the dead letters that filter selects, by id, and ends after an error. It
// needs reader access. It reads a page at a time and holds no connection between pages, so the
// loop may use conn, and sees each dead letter as it was when its page was read.
func DeadLetters(ctx context.Context, conn DB, filter DeadFilter) iter.Seq2[*Info, error] {
	return func(yield func(*Info, error) bool) {
		rest := filter
		for {
			page, err := readDeadPage(ctx, conn, rest)
			if err != nil {
				yield(nil, fmt.Errorf("list dead letters: %w", err))
				return
			}
			for _, letter := range page {
				letter.dropNulls()
				rest.After = letter.ID
				if !yield(letter, nil) {
					return
				}
			}
			if len(page) == 0 || len(page) == rest.Limit {
				return
			}
			rest.Limit = max(rest.Limit-len(page), 0)
		}
	}
}

func readDeadPage(ctx context.Context, conn DB, filter DeadFilter) ([]*Info, error) {
	text, err := filter.encode()
	if err != nil {
		return nil, err
	}
	most := deadPage
	if filter.Limit > 0 {
		most = min(most, filter.Limit)
	}
	return store.Decode[[]*Info](store.Queries(conn).DeadPage(ctx, db.DeadPageParams{Filter: text, Most: int32(most)}))
}

// DeadCause is a group of dead letters that died the same way.
type DeadCause struct {
	Queue  string `json:"queue"`
	Reason Reason `json:"reason"`
	// Cause is the first line of their last error, with # for each id, number and address,
	// or "(no message)" if that line is empty.
	Cause string `json:"cause"`
	Count int    `json:"count"`
	// Oldest and Newest are when the first and the last of them died.
	Oldest time.Time `json:"oldest"`
	Newest time.Time `json:"newest"`
	// ExampleID is one of them, to pass to [Get].
	ExampleID int64 `json:"example_id"`
}

// DeadCauses groups the dead letters that filter selects, largest group first. Errors that differ
// only in ids fall together. It needs reader access.
func DeadCauses(ctx context.Context, conn DB, filter DeadFilter) ([]DeadCause, error) {
	text, err := filter.encode()
	if err != nil {
		return nil, err
	}
	causes, err := store.Decode[[]DeadCause](store.Queries(conn).DeadCauses(ctx, db.DeadCausesParams{Filter: text, Most: int32(filter.Limit)}))
	if err != nil {
		return nil, fmt.Errorf("group dead letters: %w", err)
	}
	return causes, nil
}
