package dashboard

import (
	"net/http"

	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/jobs"
)

// A selection is the dead letters that a URL names.
type selection struct{ jobs.DeadFilter }

func selectionOf(r *http.Request) (selection, error) {
	s := selection{jobs.DeadFilter{Queue: r.FormValue("queue"), Reason: jobs.Reason(r.FormValue("reason")), Error: r.FormValue("error"), Cause: r.FormValue("cause")}}
	id, err := number(r, "id")
	if r.Form.Has("id") {
		s.IDs = []int64{id}
	}
	return s, err
}

// Link is the URL of a page for the same selection. The pairs add to it, or replace a part.
func (s selection) Link(page string, pairs ...any) string {
	own := []any{"queue", s.Queue, "reason", s.Reason, "error", s.Error, "cause", s.Cause}
	for _, id := range s.IDs {
		own = append(own, "id", id)
	}
	return link(page, append(own, pairs...)...)
}

type deadPage struct {
	Selection       selection
	Queues, Reasons choice
	Groups          []deadGroup
	Total           int
	// AllGroups counts them on every page. FirstGroup is this page's, and NextGroup the next one's, or zero.
	AllGroups, FirstGroup, NextGroup int

	// Letters is one page of the group that the URL names.
	Letters []*jobs.Info
	Next    int64
}

type deadGroup struct {
	jobs.DeadCause
	Selection selection
}

func (d *dashboard) dead(r *http.Request) (_ *view, err error) {
	const mostGroups = 100
	p := &deadPage{Reasons: newChoice(catalog.ReasonNames(), r.FormValue("reason"))}
	if p.Selection, err = selectionOf(r); err != nil {
		return nil, err
	}
	if p.Queues, err = d.queueChoice(r); err != nil {
		return nil, err
	}
	filter := p.Selection.DeadFilter
	from, err := number(r, "group")
	if err != nil {
		return nil, err
	}
	causes, err := jobs.DeadCauses(r.Context(), d.db, filter)
	if err != nil {
		return nil, err
	}
	for _, cause := range causes {
		p.Total += cause.Count
	}
	p.AllGroups, p.FirstGroup = len(causes), int(min(max(from, 0), int64(len(causes))))
	end := min(p.FirstGroup+mostGroups, len(causes))
	if end < len(causes) {
		p.NextGroup = end
	}
	for _, cause := range causes[p.FirstGroup:end] {
		group := deadGroup{cause, p.Selection}
		group.Selection.Queue, group.Selection.Reason, group.Selection.Cause = cause.Queue, cause.Reason, cause.Cause
		p.Groups = append(p.Groups, group)
	}
	if len(causes) == 1 || filter.Queue != "" && filter.Reason != "" {
		if err := d.listDead(r, p); err != nil {
			return nil, err
		}
	}
	return &view{template: "dead", Title: "Dead letters", Section: "dead", Page: p}, nil
}

func (d *dashboard) listDead(r *http.Request, p *deadPage) (err error) {
	filter := p.Selection.DeadFilter
	filter.Limit = pageSize + 1
	if filter.After, err = number(r, "after"); err != nil {
		return err
	}
	for job, err := range jobs.DeadLetters(r.Context(), d.db, filter) {
		if err != nil {
			return err
		}
		p.Letters = append(p.Letters, job)
	}
	if len(p.Letters) > pageSize {
		p.Letters, p.Next = p.Letters[:pageSize], p.Letters[pageSize-1].ID
	}
	return nil
}
