package dashboard

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/stintq/stint/inspect"
)

var auditActions = []string{
	"replay", "repair", "repair_step", "signal", "resolve", "discard", "cancel", "reschedule", "erase", "move",
	"bulk_cancel", "bulk_reschedule", "bulk_rerun", "bulk_erase", "configure", "configure_queue", "configure_tenant",
	"set_schedule", "pause_schedule", "resume_schedule", "run_schedule", "remove_schedule", "delete_schedule",
	"skip_ticks", "rewind_schedule", "subscribe", "unsubscribe", "grant_access", "revoke_access", "renumber", "repair_schema",
}

type auditPage struct {
	Queues, Actions choice
	Job, Like       string
	// Folded says that an action on many dead letters has one entry, and Whole that old payloads are not cut.
	Folded, Whole bool
	Entries       []inspect.AuditEntry
	Next          int64
}

func (d *dashboard) audit(r *http.Request) (*view, error) {
	p := &auditPage{Actions: newChoice(auditActions, r.FormValue("action")), Job: r.FormValue("job")}
	job, jobErr := number(r, "job")
	before, beforeErr := number(r, "before")
	like, likeErr := number(r, "like")
	id, idErr := number(r, "id")
	p.Like, p.Folded, p.Whole = r.FormValue("like"), job == 0 && like == 0, id != 0
	err := cmp.Or(jobErr, beforeErr, likeErr, idErr)
	if err != nil {
		return nil, err
	}
	if p.Queues, err = d.queueChoice(r); err != nil {
		return nil, err
	}
	p.Entries, err = inspect.AuditLog(r.Context(), d.db, inspect.AuditFilter{
		Queue: p.Queues.Chosen, Action: p.Actions.Chosen, JobID: job, ID: id, Like: like, Fold: p.Folded, Before: before, Limit: pageSize + 1,
	})
	if len(p.Entries) > pageSize {
		p.Entries, p.Next = p.Entries[:pageSize], p.Entries[pageSize-1].ID
	}
	return &view{template: "audit", Title: "Audit log", Section: "audit", Page: p}, err
}

type detail struct{ Name, Value string }

// auditDetails lists an entry's fields, and a changed setting as its old and new value.
// A bulk action's filter may quote payloads.
func auditDetails(raw json.RawMessage, hidePayloads bool) (details []detail) {
	var fields, before, after map[string]json.RawMessage
	if json.Unmarshal(raw, &fields) != nil {
		return []detail{{Value: string(raw)}}
	}
	if json.Unmarshal(fields["before"], &before) == nil && json.Unmarshal(fields["after"], &after) == nil {
		delete(fields, "before")
		delete(fields, "after")
		for _, name := range slices.Sorted(maps.Keys(after)) {
			details = append(details, detail{name, string(before[name]) + " → " + string(after[name])})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if value := string(fields[name]); value != "null" && (name != "filter" || !hidePayloads) {
			details = append(details, detail{name, value})
		}
	}
	return details
}
