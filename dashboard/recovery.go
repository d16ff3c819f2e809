package dashboard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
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
	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

// A verb is something to do with dead letters. Its page previews it, and a POST there does it.
type verb struct {
	Name, Past string
	effect     func(effect.Group) string
	act        func(*jobs.Scope, context.Context, jobs.DB, jobs.Bulk, ...jobs.ActionOption) (jobs.Progress, error)
}

// Effect says what the verb will do to a group.
func (v verb) Effect(g jobs.ScopeGroup) string {
	return v.effect(effect.Group{
		Guarantee: g.Guarantee, Paused: g.Paused, Workers: g.Workers,
		PossibleDuplicates: g.PossibleDuplicates, Conflicts: effect.Conflicts(g.Conflicts),
	})
}

var verbs = []verb{
	{"replay", "replayed", effect.Replay, (*jobs.Scope).Replay},
	{"repair", "replayed", effect.Replay, nil},
	{"resolve", "resolved", effect.Resolve, (*jobs.Scope).Resolve},
	{"discard", "discarded", effect.Discard, (*jobs.Scope).Discard},
}

type recoveryPage struct {
	Verb      verb
	Selection selection
	Scope     *jobs.Scope
	// Risky is set if the scope has jobs that may have had their effect.
	Risky bool
	// Conflicts says why a replay of the scope needs force, and LeftOut why others were left out of it.
	Conflicts, LeftOut []string
	Job                *jobs.Info // if one was named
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
	return p.Selection.Link(p.Verb.Name, "until", p.Scope.Newest.Format(time.RFC3339Nano), "count", p.Scope.Count)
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
		}
		return p.view(http.StatusOK), nil
	}
}

// scope fixes the dead letters that a request names. Those that need force are
// never replayed or discarded along with others: they are a scope only by themselves.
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
	} else if verb.Name == "resolve" {
		opts = append(opts, jobs.Force())
	}
	p.Scope, err = jobs.DeadScope(ctx, d.db, filter, opts...)
	if err == nil && p.Scope.Count == 0 && p.Scope.LeftOut > 0 {
		p.Scope, err = jobs.DeadScope(ctx, d.db, filter, jobs.Force())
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
	return func(w http.ResponseWriter, r *http.Request) error {
		until, untilErr := time.Parse(time.RFC3339Nano, r.FormValue("until"))
		shown, countErr := strconv.Atoi(r.FormValue("count"))
		if untilErr != nil || countErr != nil || until.IsZero() {
			return refusal{http.StatusBadRequest, "This change was not previewed. Start it from the dead letters' page."}
		}
		ctx, cancel := context.WithTimeout(r.Context(), queryTimeout)
		defer cancel()
		p, err := d.scope(ctx, r, verb, until)
		if err != nil {
			return err
		}
		p.Form = r.PostForm

		note := jobs.Note(d.note(r))
		_, noteErr := options.Apply(options.Note, []jobs.ActionOption{note})
		how, err := bulkOf(r, verb)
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
			d.streamRecovery(w, r, p, how, note)
			return nil
		default:
			if err = d.recoverOne(ctx, p, note); err == nil {
				redirect(w, link("job", "id", p.Job.ID, "done", verb.Past))
				return nil
			}
		}
		if statusOf(err) >= http.StatusInternalServerError {
			return err
		}
		p.Problem = sentence(err.Error()) + " Nothing was changed."
		d.render(w, r, p.view(statusOf(err)))
		return nil
	}
}

func bulkOf(r *http.Request, verb verb) (jobs.Bulk, error) {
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

func (d *dashboard) recoverOne(ctx context.Context, p *recoveryPage, note jobs.ActionOption) error {
	opts := []jobs.ActionOption{note}
	if p.Risky || p.Conflicts != nil {
		opts = append(opts, jobs.Force())
	}
	switch {
	case p.Verb.Name == "repair":
		payload, err := formJSON(p.Form, "payload")
		if err != nil {
			return err
		}
		if p.Form.Get("new_key") != "" {
			opts = append(opts, jobs.NewOutboundKey())
		}
		return jobs.Replay(ctx, d.db, p.Job.ID, append(opts, jobs.NewPayload(payload))...)
	case p.Verb.Name == "resolve" && strings.TrimSpace(p.Form.Get("result")) != "":
		result, err := formJSON(p.Form, "result")
		if err != nil {
			return err
		}
		return jobs.Resolve(ctx, d.db, p.Job.ID, result, opts...)
	}
	progress, err := p.Verb.act(p.Scope, ctx, d.db, jobs.Bulk{}, note)
	if err == nil && progress.NeedForce > 0 {
		return refusal{http.StatusConflict, "This dead letter has changed since the preview."}
	}
	if err == nil && progress.Done == 0 {
		return refusal{http.StatusConflict, "Someone else took this dead letter first."}
	}
	return err
}

func formJSON(form url.Values, name string) (value json.RawMessage, err error) {
	text := form.Get(name)
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), &value)); ok {
		line := 1 + strings.Count(text[:min(int(syntax.Offset), len(text))], "\n")
		return nil, refusal{http.StatusBadRequest, fmt.Sprintf("The %s is not JSON: %v, on line %d.", name, syntax, line)}
	}
	return value, nil
}
