package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

const bulkHelp = `

Given a filter, it shows what it will take, and asks. It takes only the jobs that exist then, and commits in
batches. If it is interrupted, the same command goes on with the same jobs.`

// A bulkCommand is a command that acts on the jobs that a filter selects. Most take ids too.
type bulkCommand struct {
	action jobs.BulkAction
	past   string // as in "cancelled 3 jobs"
	// byID is nil if it takes no ids. options is nil if it has no flags of its own.
	byID    func(cmd *cobra.Command, ids []int64) error
	options func(cmd *cobra.Command, pool *pgxpool.Pool) ([]jobs.ActionOption, error)

	note                string
	yes, dryRun, asJSON bool
	how                 jobs.Bulk
}

// attach gives cmd its flags and its work.
func (b *bulkCommand) attach(cmd *cobra.Command) *cobra.Command {
	cmd.Long += bulkHelp
	readFilter := filterFlags(cmd)
	cmd.Flags().BoolVar(&b.dryRun, "dry-run", false, "show what the filter would take, and change nothing")
	cmd.Flags().Float64Var(&b.how.Rate, "rate", 0, "take at most this many `jobs` a second")
	noteFlag(cmd, &b.note)
	yesFlag(cmd, &b.yes)
	jsonFlag(cmd, &b.asJSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		filter, given, err := readFilter()
		switch {
		case err != nil:
			return err
		case len(args) > 0 && (given || b.dryRun || b.how.Rate != 0):
			return usageErrorf("give either ids or a filter; --dry-run and --rate go with a filter")
		case len(args) > 0:
			ids, err := parseIDs(args)
			if err != nil {
				return err
			}
			return b.byID(cmd, ids)
		case !given:
			return withHint(usageErrorf("no job is named"), "give a filter, such as --queue emails --state scheduled%s",
				map[bool]string{true: ", or ids"}[b.byID != nil])
		case b.how.Validate() != nil:
			return usageError{b.how.Validate()}
		}
		return withDatabase(func(cmd *cobra.Command, _ []string, pool *pgxpool.Pool) error { return b.run(cmd, pool, filter) })(cmd, nil)
	}
	return cmd
}

func (b *bulkCommand) run(cmd *cobra.Command, pool *pgxpool.Pool, filter jobs.Filter) error {
	plan, err := b.plan(cmd, pool, filter)
	if errors.Is(err, jobs.ErrInvalid) {
		return usageError{err}
	} else if err != nil {
		return err
	}
	if err := b.preview(cmd, plan); err != nil {
		return err
	}
	left := plan.Total - plan.Done - plan.Skipped
	// A tenant with no jobs may still have keys and settings.
	if b.dryRun || left == 0 && (b.action != jobs.BulkErase || filter.Tenant == "") {
		return printOutcome(cmd, b.asJSON, fmt.Sprintf("%s would be %s; nothing was changed", wording.Plural(left, "job"), b.past), plan)
	}
	question := fmt.Sprintf("%s%s %s?", strings.ToUpper(string(b.action[:1])), b.action[1:], wording.Plural(left, "job"))
	if err := confirm(cmd, b.yes, question); err != nil {
		return err
	}

	meter := newRecoveryMeter(cmd, b.past, plan.Total)
	b.how.OnProgress = meter.update
	err = plan.Run(cmd.Context(), pool, b.how)
	meter.clear()
	sentence := fmt.Sprintf("%s %s", b.past, wording.Plural(plan.Done, "job"))
	if plan.Skipped > 0 {
		sentence += fmt.Sprintf(", and skipped %d that had changed meanwhile", plan.Skipped)
	}
	if printErr := printOutcome(cmd, b.asJSON, sentence, plan); err != nil {
		return withHint(fmt.Errorf("stopped with %s to go: %w", wording.Plural(plan.Total-plan.Done-plan.Skipped, "job"), err),
			"run the same command again to go on")
	} else if printErr != nil || plan.Missed == 0 {
		return printErr
	}
	return withHint(fmt.Errorf("the tenant has had %s since the preview", wording.Plural(plan.Missed, "new job")),
		"stop whatever enqueues them, and run the same command again")
}

func (b *bulkCommand) plan(cmd *cobra.Command, pool *pgxpool.Pool, filter jobs.Filter) (_ *jobs.Plan, err error) {
	var options []jobs.ActionOption
	if b.options != nil {
		if options, err = b.options(cmd, pool); err != nil {
			return nil, err
		}
	}
	if b.dryRun {
		return jobs.PreviewBulk(cmd.Context(), pool, b.action, filter, options...)
	}
	key := jobs.ResumeKey(asTyped(cmd, filter, "force", "run-at", "delay", "now", "priority"))
	return jobs.PlanBulk(cmd.Context(), pool, b.action, filter, append(options, jobs.Note(b.note), key)...)
}

// preview goes to stderr, beside the question, unless it is all that was asked for.
func (b *bulkCommand) preview(cmd *cobra.Command, plan *jobs.Plan) error {
	out := cmd.ErrOrStderr()
	if b.dryRun && !b.asJSON {
		out = cmd.OutOrStdout()
	}
	if !plan.StartedAt.IsZero() {
		cmd.PrintErrf("going on with the run that began %s, which has %s %d of %d\n", wording.Ago(plan.StartedAt, time.Now()), b.past, plan.Done, plan.Total)
		return nil
	}
	if len(plan.Groups) == 0 {
		cmd.PrintErrln("no job matches")
		return nil
	}
	t := newTable(out, "QUEUE", "STATE", "JOBS", "LEFT OUT")
	for _, group := range plan.Groups {
		t.row(group.Queue, group.State, group.Count, catalog.LeftOut[group.LeftOut])
	}
	return t.flush()
}
