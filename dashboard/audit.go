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
	"replay", "resolve", "discard", "cancel", "erase", "move", "configure_queue",
	"set_schedule", "pause_schedule", "resume_schedule", "run_schedule", "remove_schedule", "delete_schedule",
	"skip_ticks", "rewind_schedule", "subscribe", "unsubscribe", "grant_access", "revoke_access",
}

type auditPage struct {
	Queues, Actions choice
	Job             string
	Entries         []inspect.AuditEntry
	Next            int64
}

func (d *dashboard) audit(r *http.Request) (*view, error) {
	p := &auditPage{Actions: newChoice(auditActions, r.FormValue("action")), Job: r.FormValue("job")}
	job, jobErr := number(r, "job")
	before, beforeErr := number(r, "before")
	err := cmp.Or(jobErr, beforeErr)
	if err != nil {
		return nil, err
	}
	if p.Queues, err = d.queueChoice(r); err != nil {
		return nil, err
	}
	p.Entries, err = inspect.AuditLog(r.Context(), d.db, inspect.AuditFilter{
		Queue: p.Queues.Chosen, Action: p.Actions.Chosen, JobID: job, Before: before, Limit: pageSize + 1,
	})
	if len(p.Entries) > pageSize {
		p.Entries, p.Next = p.Entries[:pageSize], p.Entries[pageSize-1].ID
	}
	return &view{template: "audit", Title: "Audit log", Section: "audit", Page: p}, err
}

type detail struct{ Name, Value string }

// auditDetails lists an entry's fields, and a changed setting as its old and new value.
func auditDetails(raw json.RawMessage) (details []detail) {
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
		if value := string(fields[name]); value != "null" {
			details = append(details, detail{name, value})
		}
	}
	return details
}
