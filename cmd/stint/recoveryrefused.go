package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

// refusedIDs returns an error that says why, if any id that was named is not in the scope.
func (r *recovery) refusedIDs(cmd *cobra.Command, conn jobs.DB, scope *jobs.Scope) error {
	const mostExplained = 5
	missing := len(r.filter.IDs) - scope.Count
	if missing <= 0 {
		return nil
	}
	var lines []string
	hint := fmt.Sprintf(`"stint dead" lists the jobs you can %s`, r.verb)
	for _, id := range r.filter.IDs {
		if len(lines) == min(missing, mostExplained) {
			break
		}
		switch job, err := jobs.Get(cmd.Context(), conn, id); {
		case errors.Is(err, jobs.ErrNotFound):
			lines = append(lines, err.Error())
		case err != nil:
			return err
		case job.State != jobs.StateDead:
			lines = append(lines, fmt.Sprintf("job %d is not a dead letter: %s", id, describeState(job, time.Now())))
		case job.Reason == jobs.ReasonUndone:
			lines = append(lines, fmt.Sprintf("job %d is a flow that has been undone", id))
			hint = fmt.Sprintf(`"stint discard %d", and start a new one if need be`, id)
		case !r.force:
			one, err := jobs.DeadScope(cmd.Context(), conn, jobs.DeadFilter{IDs: []int64{id}}, r.scopeOptions()...)
			if err != nil {
				return err
			}
			if one.LeftOut > 0 {
				var line string
				line, hint = r.whyForce(job, one.LeftOutConflicts.String())
				lines = append(lines, line)
			}
		}
	}
	if len(lines) < missing {
		lines = append(lines, fmt.Sprintf("in all, %d of the %d ids were left out", missing, len(r.filter.IDs)))
	}
	return withHint(errors.New(strings.Join(lines, "\n")), "%s", hint)
}

// whyForce explains a dead letter that needs force.
func (r *recovery) whyForce(job *jobs.Info, conflicts string) (line, hint string) {
	switch {
	case job.Reason == jobs.ReasonUnrecorded:
		line = fmt.Sprintf("job %d has had its effect, which could not be recorded", job.ID)
		hint = fmt.Sprintf(`do by hand what its OnSuccess does, then "stint resolve %d"; to %s it all the same, add --force`, job.ID, r.verb)
	case catalog.ReasonOf(job.Reason).InDoubt:
		line = fmt.Sprintf("job %d may have had its effect: its reason is %s", job.ID, job.Reason)
		hint = fmt.Sprintf(`find out: if it did, "stint resolve %d"; if not, add --force`, job.ID)
	default:
		return fmt.Sprintf("job %d needs force: %s", job.ID, conflicts),
			fmt.Sprintf(`if it no longer applies, "stint discard %d"; to replay it all the same, add --force`, job.ID)
	}
	if conflicts != "" {
		line += "; also, " + conflicts
	}
	return line, hint
}

// describeState is what became of a job, such as "it succeeded 3h ago".
func describeState(job *jobs.Info, now time.Time) string {
	state := catalog.StateOf(job.State)
	switch {
	case state.Phase == catalog.Finished:
		return state.Phrase + " " + wording.Ago(job.FinishedAt, now)
	case job.State == jobs.StateScheduled:
		return state.Phrase + " " + wording.Ago(job.RunAt, now)
	}
	return state.Phrase
}
