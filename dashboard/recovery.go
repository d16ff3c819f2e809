package dashboard

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	options "github.com/stintq/stint/internal/action"
	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/effect"
	"github.com/stintq/stint/internal/flowtext"
	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

// A verb is something to do with dead letters. Its page previews it, and a POST there does it.
type verb struct {
	Name, Past, notice string
	effect             func(effect.Group) string
	act                func(*jobs.Scope, context.Context, jobs.DB, jobs.Bulk, ...jobs.ActionOption) (jobs.Progress, error)
}

// Effect says what the verb will do to a group.
func (v verb) Effect(g jobs.ScopeGroup) string {
	return v.effect(effect.Group{
		Guarantee: g.Guarantee, Paused: g.Paused, Workers: g.Workers,
		PossibleDuplicates: g.PossibleDuplicates, Conflicts: effect.Conflicts(g.Conflicts),
	})
}

var verbs = []verb{
	{"replay", "replayed", "The job was replayed.", effect.Replay, (*jobs.Scope).Replay},
	{"repair", "replayed", "The job was replayed.", effect.Replay, nil},
	{"resolve", "resolved", "The job was resolved: it counts as succeeded.", effect.Resolve, (*jobs.Scope).Resolve},
	{"discard", "discarded", "The job was discarded.", effect.Discard, (*jobs.Scope).Discard},
}

var errNotPreviewed = refusal{http.StatusBadRequest, "This change was not previewed. Start it from the list of its jobs."}

type recoveryPage struct {
	Verb      verb
	Selection selection
	Scope     *jobs.Scope
	// Risky is set if the scope has jobs that may have had their effect.
	Risky bool
	// Conflicts says why a replay of the scope needs force, and LeftOut why others were left out of it.
	Conflicts, LeftOut []string
	Job                *jobs.Info  // if one was named
	Undo               []jobs.Step // what discarding that job would undo
	Form               url.Values
	Problem            string
}

// AsksAboutKey reports whether the form offers a new outbound key.
func (p *recoveryPage) AsksAboutKey() bool {
	return p.Verb.Name == "repair" &&
		slices.ContainsFunc(p.Scope.Groups, func(g jobs.ScopeGroup) bool { return effect.CallsOutside(g.Guarantee) })
}

// Action is where the form goes. It names the last death and the count that were shown, so that
// no dead letter is taken that its user has not seen counted.
func (p *recoveryPage) Action() string {
	return p.Selection.Link(p.Verb.Name, "until", p.Scope.Newest.Format(time.RFC3339Nano), "count", p.Scope.Count, "form", rand.Text())
}

func (p *recoveryPage) view(status int) *view {
	return &view{template: "recovery", status: status, Title: wording.Capitalize(p.Verb.Name), Section: "dead", Page: p}
}

func (d *dashboard) previewRecovery(verb verb) page {
	return func(r *http.Request) (*view, error) {
		p, err := d.scope(r.Context(), r, verb, time.Time{})
		if err != nil {
			return nil, err
		}
		if verb.Name == "repair" {
			p.Form.Set("payload", indent(p.Job.Payload))
		} else if verb.Name == "discard" && p.Job != nil {
			p.Undo, err = jobs.Steps(r.Context(), d.db, p.Job.ID)
			p.Undo = flowtext.WouldUndo(p.Undo)
		}
		return p.view(http.StatusOK), err
	}
}

// scope fixes the dead letters that a request names. Those that need force are
// never taken along with others: they are a scope only by themselves.
func (d *dashboard) scope(ctx context.Context, r *http.Request, verb verb, until time.Time) (_ *recoveryPage, err error) {
	p := &recoveryPage{Verb: verb, Form: url.Values{}}
	if p.Selection, err = selectionOf(r); err != nil {
		return nil, err
	}
	switch {
	case !d.config.AllowChanges:
		return nil, errReadOnly
	case verb.Name == "repair" && d.config.HidePayloads:
		return nil, refusal{http.StatusForbidden, "This dashboard hides payloads, so it cannot repair one."}
	case verb.Name == "repair" && p.Selection.IDs == nil:
		return nil, refusal{http.StatusBadRequest, "A repair is for one job. Start it from that job's page."}
	case p.Selection.IDs != nil:
		if p.Job, err = jobs.Get(ctx, d.db, p.Selection.IDs[0]); err != nil {
			return nil, err
		}
	}
	filter := p.Selection.DeadFilter
	filter.Until = until
	var opts []jobs.ActionOption
	replays := verb.Past == "replayed"
	if replays {
		opts = append(opts, jobs.ForReplay())
	}
	p.Scope, err = jobs.DeadScope(ctx, d.db, filter, opts...)
	if err == nil && p.Scope.Count == 0 && p.Scope.LeftOut > 0 {
		p.Scope, err = jobs.DeadScope(ctx, d.db, filter, append(opts, jobs.Force())...)
	}
	if err != nil {
		return nil, err
	}
	p.Risky = slices.ContainsFunc(p.Scope.Groups, func(g jobs.ScopeGroup) bool { return catalog.ReasonOf(g.Reason).InDoubt })
	p.LeftOut = effect.Conflicts(p.Scope.LeftOutConflicts).Phrases()
	if replays {
		var all effect.Conflicts
		for _, g := range p.Scope.Groups {
			all.FollowedUp += g.Conflicts.FollowedUp
			all.Overtaken += g.Conflicts.Overtaken
			all.Superseded += g.Conflicts.Superseded
			all.Untracked += g.Conflicts.Untracked
		}
		p.Conflicts = all.Phrases()
	}
	return p, nil
}

func (d *dashboard) performRecovery(verb verb) action {
	return func(ctx context.Context, r *http.Request) (outcome, error) {
		until, untilErr := time.Parse(time.RFC3339Nano, r.FormValue("until"))
		shown, countErr := strconv.Atoi(r.FormValue("count"))
		if untilErr != nil || countErr != nil || until.IsZero() {
			return outcome{}, errNotPreviewed
		}
		p, err := d.scope(ctx, r, verb, until)
		if err != nil {
			return outcome{}, err
		}
		p.Form = r.PostForm

		note := jobs.Note(d.note(r))
		_, noteErr := options.Apply(options.Note, []jobs.ActionOption{note})
		how, err := paceOf(r, verb)
		err = cmp.Or(err, noteErr)
		switch {
		case p.Scope.Count != shown || shown == 0:
			p.Form.Del("checked")
			p.Form.Del("regardless")
			err = refusal{http.StatusConflict, "These dead letters have changed since the preview."}
		case p.Risky && p.Form.Get("checked") == "":
			err = refusal{http.StatusBadRequest, "Confirm that you have found out whether the effect happened."}
		case p.Conflicts != nil && p.Form.Get("regardless") == "":
			err = refusal{http.StatusBadRequest, "Confirm that you want this replay despite what has happened since."}
		case err != nil:
		case p.Job == nil:
			return d.recoverMany(p, how, note), nil
		default:
			if err = d.recoverOne(ctx, r, p, note); err == nil {
				return outcome{Next: link("job", "id", p.Job.ID), Notice: strings.TrimSpace(verb.notice + " " + p.caveat())}, nil
			}
		}
		if statusOf(err) >= http.StatusInternalServerError {
			return outcome{}, err
		}
		p.Problem = sentence(err.Error()) + " Nothing was changed."
		return outcome{again: p.view(statusOf(err))}, nil
	}
}

func (d *dashboard) recoverMany(p *recoveryPage, how jobs.Bulk, note jobs.ActionOption) outcome {
	return outcome{
		Next: link("dead"),
		Run: &run{
			Title: wording.Capitalize(p.Verb.Name) + " " + wording.Plural(p.Scope.Count, "dead letter"), Past: p.Verb.Past,
			Left: "Still dead", Caveat: p.caveat(), Section: "dead", Total: p.Scope.Count, Progress: jobs.Progress{Remaining: p.Scope.Count},
		},
		work: func(ctx context.Context, r *runner) error {
			how.OnProgress = r.onProgress
			progress, err := p.Verb.act(p.Scope, ctx, d.db, how, note)
			r.onProgress(progress)
			return err
		},
	}
}

// caveat says why replayed jobs, and so a canary, would not run now.
func (p *recoveryPage) caveat() string {
	for _, g := range p.Scope.Groups {
		switch {
		case p.Verb.Past != "replayed":
		case g.Paused:
			return fmt.Sprintf("The queue %q is paused, so its jobs are only queued until it is resumed.", g.Queue)
		case g.Workers == 0:
			return fmt.Sprintf("No worker serves the queue %q, so its jobs are only queued until one does.", g.Queue)
		}
	}
	return ""
}

func paceOf(r *http.Request, verb verb) (jobs.Bulk, error) {
	var how jobs.Bulk
	if verb.Name != "replay" {
		return how, nil
	}
	canary, canaryErr := number(r, "canary")
	failures, failuresErr := number(r, "failures")
	how.Canary, how.StopAfterFailures = int(canary), int(failures)
	var rateErr error
	if text := strings.TrimSpace(r.FormValue("rate")); text != "" {
		if how.Rate, rateErr = strconv.ParseFloat(text, 64); rateErr != nil {
			rateErr = refusal{http.StatusBadRequest, fmt.Sprintf("The rate must be a number, not %q.", text)}
		}
	}
	return how, cmp.Or(canaryErr, failuresErr, rateErr, how.Validate())
}

func (d *dashboard) recoverOne(ctx context.Context, r *http.Request, p *recoveryPage, note jobs.ActionOption) error {
	opts := []jobs.ActionOption{note}
	if p.Risky || p.Conflicts != nil {
		opts = append(opts, jobs.Force())
	}
	switch {
	case p.Verb.Name == "repair":
		payload, err := formJSON(r, "payload")
		if err != nil {
			return err
		}
		if p.Form.Get("new_key") != "" {
			opts = append(opts, jobs.NewOutboundKey())
		}
		return jobs.Replay(ctx, d.db, p.Job.ID, append(opts, jobs.NewPayload(payload))...)
	case p.Verb.Name == "resolve" && strings.TrimSpace(p.Form.Get("result")) != "":
		result, err := formJSON(r, "result")
		if err != nil {
			return err
		}
		return jobs.Resolve(ctx, d.db, p.Job.ID, result, opts...)
	}
	progress, err := p.Verb.act(p.Scope, ctx, d.db, jobs.Bulk{}, note)
	if err == nil && progress.NeedForce > 0 {
		return refusal{http.StatusConflict, "This dead letter has changed since the preview."}
	}
	if err == nil && progress.KeyTaken > 0 {
		return refusal{http.StatusConflict, "A live job has its unique key."}
	}
	if err == nil && progress.Done == 0 {
		return refusal{http.StatusConflict, "Someone else took this dead letter first."}
	}
	return err
}
