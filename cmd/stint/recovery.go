package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/action"
	"github.com/stintq/stint/internal/effect"
	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

// recovery is what replay, resolve and discard share: select dead letters, show them, ask, act
// and report.
type recovery struct {
	verb, past string // "replay" and "replayed"
	// effect says what will become of a group.
	effect func(effect.Group) string
	act    func(*jobs.Scope, context.Context, jobs.DB, jobs.Bulk, ...jobs.ActionOption) (jobs.Progress, error)
	// actOnOne, if set, takes the place of act for the one job that was named.
	actOnOne func(context.Context, jobs.DB, int64, ...jobs.ActionOption) error
	// forReplay is set if conflicts need force, and keepsKey if a new payload goes under the old outbound key.
	forReplay, keepsKey bool

	filter                          jobs.DeadFilter
	bulk                            jobs.Bulk
	note                            string
	all, force, dryRun, yes, asJSON bool
}

// recoveryReport is what --json prints.
type recoveryReport struct {
	Action   string         `json:"action"`
	DryRun   bool           `json:"dry_run"`
	Scope    *jobs.Scope    `json:"scope"`
	Progress *jobs.Progress `json:"progress,omitzero"`
	Error    string         `json:"error,omitzero"`
}

func (r *recovery) addFlags(cmd *cobra.Command) {
	deadFilterFlags(cmd, &r.filter)
	cmd.Flags().IntVar(&r.filter.Limit, "limit", 0, "take at most this `many`, lowest id first")
	cmd.Flags().BoolVar(&r.all, "all", false, "take the dead letters of every queue")
	cmd.Flags().BoolVar(&r.dryRun, "dry-run", false, "show the scope, and change nothing")
	noteFlag(cmd, &r.note)
	yesFlag(cmd, &r.yes)
	jsonFlag(cmd, &r.asJSON)
}

// parse completes the filter from args, and returns a usage error unless ids, a filter or --all say what to select.
func (r *recovery) parse(cmd *cobra.Command, args []string) error {
	filtered, err := checkDeadFilter(cmd, r.filter)
	if err != nil {
		return err
	}
	if r.filter.IDs, err = parseIDs(args); err != nil {
		return err
	}
	for _, name := range []string{"limit", "rate", "canary", "stop-after-failures", "patience"} {
		// To the library, zero means no bound at all.
		if flag := cmd.Flag(name); flag != nil && flag.Changed && flag.Value.String() == "0" {
			return usageErrorf("--%s must be above 0; leave it out for the default", name)
		}
	}
	switch named := len(args) > 0; {
	case named && (filtered || r.all || r.filter.Limit > 0):
		return usageErrorf("give either ids or filters, not both")
	case !named && !filtered && !r.all:
		return usageErrorf("say which dead letters to %s: ids, a filter such as --queue charges, or --all", r.verb)
	}
	_, err = action.Apply(action.Note, actionOptions(r.note, false))
	if err := cmp.Or(err, r.bulk.Validate()); err != nil {
		return usageError{err}
	}
	return nil
}

func (r *recovery) run(cmd *cobra.Command, args []string) error {
	if err := r.parse(cmd, args); err != nil {
		return err
	}
	pool, err := connect(cmd)
	if err != nil {
		return err
	}
	defer pool.Close()
	scope, err := jobs.DeadScope(cmd.Context(), pool, r.filter, r.scopeOptions()...)
	if err != nil {
		return err
	}
	report := recoveryReport{Action: r.verb, DryRun: r.dryRun, Scope: scope}

	// The other ids go ahead, so that the same command takes up where an interrupted one stopped.
	refused := r.refusedIDs(cmd, pool, scope)
	if err := r.show(cmd, scope); err != nil {
		return err
	}
	if r.keepsKey && slices.ContainsFunc(scope.Groups, func(g jobs.ScopeGroup) bool { return effect.CallsOutside(g.Guarantee) }) {
		cmd.PrintErrln("warning: the job keeps its outbound key; if the service refuses a known key with a new body, add --new-outbound-key")
	}
	if scope.Count > 0 && !r.dryRun {
		// A script that names one job needs no --yes.
		sure := r.yes || len(r.filter.IDs) == 1 && !isTerminal(cmd.InOrStdin())
		if err := confirm(cmd, sure, fmt.Sprintf("%s %s?", wording.Capitalize(r.verb), wording.Plural(scope.Count, "dead letter"))); err != nil {
			return err
		}
		var progress jobs.Progress
		progress, err = r.perform(cmd, pool, scope)
		report.Progress = &progress
	}
	if err = cmp.Or(err, refused); err != nil {
		report.Error = err.Error()
	}
	return cmp.Or(r.print(cmd, report), err)
}

func (r *recovery) scopeOptions() []jobs.ActionOption {
	if r.forReplay {
		return append(actionOptions("", r.force), jobs.ForReplay())
	}
	return actionOptions("", r.force)
}

func (r *recovery) perform(cmd *cobra.Command, conn jobs.DB, scope *jobs.Scope) (jobs.Progress, error) {
	if r.actOnOne != nil {
		if err := r.actOnOne(cmd.Context(), conn, r.filter.IDs[0], actionOptions(r.note, r.force)...); err != nil {
			return jobs.Progress{Remaining: 1}, err
		}
		return jobs.Progress{Done: 1}, nil
	}
	meter := newRecoveryMeter(cmd, r.past, scope.Count)
	r.bulk.OnProgress = meter.update
	progress, err := r.act(scope, cmd.Context(), conn, r.bulk, jobs.Note(r.note))
	meter.clear()
	if err != nil && progress.Done > 0 && progress.Remaining > 0 {
		err = withHint(err, "%s", r.howToGoOn(scope, progress, errors.Is(err, jobs.ErrReplayStopped)))
	}
	if err == nil && progress.NeedForce > 0 {
		err = withHint(fmt.Errorf("%s came to need force after the preview", wording.Plural(progress.NeedForce, "dead letter")), "run it again with --dry-run to see why")
	}
	if err == nil && progress.KeyTaken > 0 {
		err = withHint(fmt.Errorf("%s stayed dead: a live job has the same unique key", wording.Plural(progress.KeyTaken, "job")),
			"replay again once that job has ended, or discard the dead letter")
	}
	return progress, err
}

func (r *recovery) howToGoOn(scope *jobs.Scope, progress jobs.Progress, stopped bool) string {
	hint := "run it again"
	if stopped {
		hint = "fix the cause, then " + hint
	}
	if r.filter.IDs == nil {
		// This keeps out the jobs that have died since, the replayed ones among them.
		hint += " with --until " + timestamp(scope.Newest)
	}
	if r.filter.Limit > 0 {
		hint += fmt.Sprint(" --limit ", progress.Remaining)
	}
	return hint + " to take the rest"
}
