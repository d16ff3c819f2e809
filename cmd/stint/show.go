package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/flowtext"
	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

func init() { register(showCommand) }

func showCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show all that is known of a job",
		Long:  "Show a job in any state: its options, payload, progress, result, steps, errors and kept logs.\nTimes are in UTC.",
		Example: `  stint show 812
  stint show 812 --json | jq .payload`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := parseID(args[0])
			if err != nil {
				return err
			}
			pool, err := connect(cmd)
			if err != nil {
				return err
			}
			defer pool.Close()
			job, err := jobs.Get(cmd.Context(), pool, id)
			if err != nil {
				return err
			}
			steps, err := jobs.Steps(cmd.Context(), pool, id)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd, struct {
					*jobs.Info
					Steps []jobs.Step `json:"steps,omitempty"`
				}{job, steps})
			}
			var now time.Time
			if err := pool.QueryRow(cmd.Context(), "SELECT clock_timestamp()").Scan(&now); err != nil {
				return err
			}
			logs, err := inspect.Logs(cmd.Context(), pool, id)
			if conn.SQLState(err) == "42501" { // A producer may look a job up, but not read its logs.
				err = nil
			}
			return cmp.Or(showJob(cmd.OutOrStdout(), job, steps, logs, now), err)
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func showJob(out io.Writer, job *jobs.Info, steps []jobs.Step, logs []inspect.Log, now time.Time) error {
	var text strings.Builder
	if err := cmp.Or(showFields(&text, job, steps, now), showSteps(&text, steps, now)); err != nil {
		return err
	}
	if job.CreatedAt.IsZero() {
		text.WriteString("\nRetention has removed the rest; this is what its idempotency key keeps.\n")
	}
	for _, part := range []struct {
		title string
		value json.RawMessage
	}{{"Payload", job.Payload}, {"Metadata", job.Metadata}, {"Checkpoint", job.Checkpoint}, {"Result", job.Result}} {
		// Indent works on the text, so numbers keep every digit.
		var indented bytes.Buffer
		if json.Indent(&indented, part.value, "", "  ") == nil {
			showBlock(&text, part.title, indented.String())
		}
	}
	for _, failure := range job.Errors {
		title := fmt.Sprintf("Attempt %d: %s at %s", failure.Attempt, failure.Kind, showTime(failure.At, now))
		if !failure.StartedAt.IsZero() {
			title += ", after " + formatDuration(failure.At.Sub(failure.StartedAt).Round(time.Millisecond))
		}
		if failure.Worker != "" {
			title += ", on " + failure.Worker
		}
		showBlock(&text, title, failure.Error)
	}
	for _, log := range logs {
		showBlock(&text, fmt.Sprintf("Log of attempt %d, from %s", log.Attempt, showTime(log.StartedAt, now)), log.Text)
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// showFields leaves out those that do not apply.
func showFields(out io.Writer, job *jobs.Info, steps []jobs.Step, now time.Time) error {
	attempts, finished := strconv.Itoa(job.Attempts), "Finished"
	if job.CreatedAt.IsZero() {
		attempts = ""
	} else if job.MaxAttempts > 0 {
		attempts += fmt.Sprintf(" of %d", job.MaxAttempts)
	}
	if job.State == jobs.StateDead {
		finished = "Died"
	}
	t := newTable(out)
	for _, field := range [][2]any{
		{"Job", job.ID}, {"Queue", job.Queue}, {"State", job.State}, {"Reason", job.Reason}, {"Progress", progressBar(job.Progress)},
		{"Waits for", flowtext.Wait(job, steps, now)},
		{"Blockers", blockersText(job)}, {"Waiters", waitersText(job)}, {"For flow", job.FlowID}, {"For step", job.FlowStep},
		{"Cancel requested", job.CancelRequested}, {"Rerun of", job.RerunOf}, {"Rerun as", job.RerunAs},
		{"Attempts", attempts}, {"Crashes", job.Crashes}, {"Possible duplicate", job.PossibleDuplicate},
		{"Created", showTime(job.CreatedAt, now)}, {"Due", showTime(job.RunAt, now)}, {"Leased until", showTime(job.LeasedUntil, now)},
		{"Started", showTime(job.StartedAt, now)}, {finished, showTime(job.FinishedAt, now)},
		{"Worker", job.Worker}, {"Producer", job.Producer}, {"Priority", job.Priority},
		{"Idempotency key", job.IdempotencyKey}, {"Ordering key", job.OrderingKey}, {"Debounce key", job.DebounceKey},
		{"Tenant", job.Tenant}, {"Correlation id", job.CorrelationID},
	} {
		if value := field[1]; value != "" && value != 0 && value != int64(0) && value != false {
			t.row(field[:]...)
		}
	}
	for _, option := range wording.Options(job.Options) {
		t.row(option.Label, option.Value)
	}
	return t.flush()
}

func progressBar(p jobs.JobProgress) string {
	switch {
	case p == jobs.JobProgress{}:
		return ""
	case p.Total == 0:
		return fmt.Sprint(p.Done)
	}
	const width = 20
	share := min(float64(p.Done)/float64(p.Total), 1)
	return fmt.Sprintf("[%-*s] %d of %d (%d%%)", width, strings.Repeat("#", int(share*width)), p.Done, p.Total, int(share*100))
}

func blockersText(job *jobs.Info) string {
	total, counts := 0, []string{}
	for _, state := range append(catalog.StateNames(), string(jobs.Lost)) {
		if n := job.Blockers[jobs.State(state)]; n > 0 {
			total, counts = total+n, append(counts, fmt.Sprint(n, " ", state))
		}
	}
	if total == 0 {
		return ""
	}
	text := fmt.Sprintf("%d: %s", total, strings.Join(counts, ", "))
	if job.Regardless {
		text += "; any ending counts"
	}
	return text
}

func waitersText(job *jobs.Info) string {
	text := strings.Trim(fmt.Sprint(job.WaiterIDs), "[]")
	if more := job.Waiters - len(job.WaiterIDs); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

func showTime(t, now time.Time) string {
	if t.IsZero() {
		return ""
	}
	return fmt.Sprintf("%s (%s)", t.UTC().Format(time.DateTime), wording.Ago(t, now))
}

// showBlock indents users' text under a title, so that none of its lines can pass for one of ours.
func showBlock(out *strings.Builder, title, text string) {
	out.WriteString("\n" + escapeControls(title) + "\n")
	for line := range strings.Lines(text) {
		out.WriteString("  " + escapeControls(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")) + "\n")
	}
}
