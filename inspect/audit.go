package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

// AuditFilter selects the entries that match all of its fields. A zero field matches every entry.
type AuditFilter struct {
	Queue string
	// Action may also be "repair", for the replays that replaced a payload.
	Action string
	JobID  int64
	// ID selects one entry, whose OldPayload is then whole.
	ID int64
	// Fold gives one entry for an action on many dead letters. Like, given that entry's ID, gives them all.
	Fold bool
	Like int64
	// Before is the last ID of the page before.
	Before int64
	// Limit is the most entries, up to 1,000. Zero means 50.
	Limit int
}

// encode gives the filter as stint._list_audit takes it.
func (f AuditFilter) encode() ([]byte, error) {
	return json.Marshal(struct {
		Queue  string `json:"queue,omitzero"`
		Action string `json:"action,omitzero"`
		JobID  int64  `json:"job_id,omitzero"`
		ID     int64  `json:"id,omitzero"`
		Fold   bool   `json:"fold,omitzero"`
		Like   int64  `json:"like,omitzero"`
		Before int64  `json:"before,omitzero"`
		Limit  int    `json:"-"`
	}(f))
}

// AuditEntry is a row of stint.audit_log.
type AuditEntry struct {
	ID          int64     `json:"id"`
	At          time.Time `json:"at"`
	Actor       string    `json:"actor"` // the database role that logged in
	Application string    `json:"application,omitzero"`
	Action      string    `json:"action"` // such as replay, cancel or configure_queue
	Queue       string    `json:"queue,omitzero"`
	JobID       int64     `json:"job_id,omitzero"`
	Note        string    `json:"note,omitzero"`
	// Details is a JSON object whose fields depend on the action.
	Details json.RawMessage `json:"details"`
	// Batch is how many dead letters the action was for, if this entry is for one of them.
	Batch int `json:"batch,omitzero"`
	// OldPayload is a payload or a step's result that was replaced. One over 1,000 characters is cut, and ends in "…".
	OldPayload string `json:"old_payload,omitzero"`
}

// AuditLog returns who changed what, newest first. A filter on Queue or Action alone reads back
// through the log until its page is full.
func AuditLog(ctx context.Context, conn jobs.DB, filter AuditFilter) ([]AuditEntry, error) {
	limit, err := pageLimit(filter.Limit)
	err = cmp.Or(err, checkOptional("a queue name", filter.Queue, store.MaxName), checkOptional("an action", filter.Action, store.MaxName))
	if err != nil {
		return nil, err
	}
	text, _ := filter.encode() // It has only numbers and valid text.
	entries, err := store.Decode[[]AuditEntry](store.Queries(conn).ListAudit(ctx, db.ListAuditParams{Filter: string(text), Most: limit}))
	if err != nil {
		return nil, fmt.Errorf("read the audit log: %w", err)
	}
	return entries, nil
}
