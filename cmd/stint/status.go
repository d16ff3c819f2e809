package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

func init() { register(statusCommand) }

func statusCommand() *cobra.Command {
	var asJSON, watch bool
	every := 2 * time.Second
	cmd := &cobra.Command{
		Use:   "status [QUEUE...]",
		Short: "Show each queue's jobs, rates and times, and why its jobs wait",
		Long: `Show each queue's jobs, rates and times, and why its jobs wait.

WAITING jobs wait for other jobs, or are flows that wait. Rates and times cover the last five minutes.
WAIT is from due to started,
RUN is one attempt, and COMPLETION is from enqueue to success. A figure with "~" is an estimate, since there
were too many jobs to count. In SQL, the same is the view stint.queue_status.`,
		Example: `  stint status
  stint status charges --watch
  stint status --json | jq '.[] | select(.dead > 0) | .queue'`,
		RunE: func(cmd *cobra.Command, names []string) error {
			if cmd.Flags().Changed("every") && (!watch || every < 100*time.Millisecond) {
				return usageErrorf("--every needs --watch, and at least 100ms")
			}
			pool, err := connect(cmd)
			if err != nil {
				return err
			}
			defer pool.Close()
			if watch {
				return watchStatus(cmd, pool, names, asJSON, every)
			}
			queues, err := readStatus(cmd, pool, names)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd, queues)
			}
			return cmp.Or(printStatus(cmd.OutOrStdout(), queues), printDeadBlockers(cmd, cmd.OutOrStdout(), pool, queues))
		},
	}
	jsonFlag(cmd, &asJSON)
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep showing it until interrupted; with --json, one line each time")
	durationFlag(cmd, &every, "every", "with --watch, how often")
	return cmd
}

// readStatus returns the named queues, or all if there are no names.
func readStatus(cmd *cobra.Command, db jobs.DB, names []string) ([]inspect.QueueStatus, error) {
	queues, err := inspect.Status(cmd.Context(), db)
	if err != nil || len(names) == 0 {
		return queues, err
	}
	for _, name := range names {
		if !slices.ContainsFunc(queues, func(q inspect.QueueStatus) bool { return q.Queue == name }) {
			return nil, withHint(fmt.Errorf("queue %q has no settings, live jobs or dead letters", name), `"stint status" lists the queues`)
		}
	}
	return slices.DeleteFunc(queues, func(q inspect.QueueStatus) bool { return !slices.Contains(names, q.Queue) }), nil
}

// watchStatus goes on through errors, since an outage is just when someone watches.
func watchStatus(cmd *cobra.Command, db jobs.DB, names []string, asJSON bool, every time.Duration) error {
	out := cmd.OutOrStdout()
	for {
		queues, err := readStatus(cmd, db, names)
		switch {
		case cmd.Context().Err() != nil:
			return nil
		case err != nil:
			report(cmd, err)
		case asJSON:
			if err := json.NewEncoder(out).Encode(queues); err != nil {
				return err
			}
		default:
			if err := printFrame(cmd, db, queues); err != nil {
				return err
			}
		}
		select {
		case <-cmd.Context().Done():
			return nil
		case <-time.After(every):
		}
	}
}

// printFrame replaces what a terminal shows, in one write so that it does not flicker.
func printFrame(cmd *cobra.Command, db jobs.DB, queues []inspect.QueueStatus) error {
	out := cmd.OutOrStdout()
	var frame bytes.Buffer
	if isTerminal(out) {
		frame.WriteString("\x1b[H\x1b[2J")
	}
	frame.WriteString(time.Now().Format(time.DateTime) + "\n\n")
	if err := printStatus(&frame, queues); err != nil {
		return err
	}
	if err := printDeadBlockers(cmd, &frame, db, queues); err != nil && cmd.Context().Err() == nil {
		report(cmd, err)
	}
	frame.WriteString("\n")
	_, err := frame.WriteTo(out)
	return err
}

func printStatus(out io.Writer, queues []inspect.QueueStatus) error {
	if len(queues) == 0 {
		_, err := fmt.Fprintln(out, `no queues yet: one appears with its first job or worker, as in: stint enqueue emails '{}'`)
		return err
	}
	counts := newTable(out, "QUEUE", "GUARANTEE", "OWNER", "READY", "SCHEDULED", "RUNNING", "DEAD", "OLDEST", "WORKERS", "WAITING", "HELD BY")
	rates := newTable(out, "QUEUE", "IN/MIN", "OUT/MIN", "RETRIED/MIN", "DIED/MIN", "WAIT P50/P99", "RUN P50/P99", "COMPLETION P50/P99")
	for _, q := range queues {
		mark := func(field string, value any) string {
			if q.IsEstimate(field) {
				return fmt.Sprint("~", value)
			}
			return fmt.Sprint(value)
		}
		oldest := ""
		if q.Ready > 0 {
			oldest = wording.Age(q.OldestReady.Duration())
		}
		var holds []string
		for _, hold := range q.HeldBy {
			holds = append(holds, hold.Text())
		}
		counts.row(q.Queue, q.Guarantee, q.Owner, mark("ready", q.Ready), mark("scheduled", q.Scheduled), mark("running", q.Running),
			mark("dead", q.Dead), oldest, q.Workers, mark("waiting", q.Waiting), strings.Join(holds, ", "))
		rates.row(q.Queue, mark("in_per_minute", perMinute(q.InPerMinute)), perMinute(q.OutPerMinute), perMinute(q.RetriedPerMinute),
			perMinute(q.DiedPerMinute), percentiles(q.WaitP50, q.WaitP99), percentiles(q.RunP50, q.RunP99), percentiles(q.CompletionP50, q.CompletionP99))
	}
	err := counts.flush()
	_, blank := fmt.Fprintln(out)
	return cmp.Or(err, blank, rates.flush(), printSuspects(out, queues))
}

// printDeadBlockers names those of any queue, since what holds a queue's jobs may be in another.
func printDeadBlockers(cmd *cobra.Command, out io.Writer, db jobs.DB, queues []inspect.QueueStatus) error {
	if !slices.ContainsFunc(queues, func(q inspect.QueueStatus) bool { return q.Waiting+q.Dead > 0 }) {
		return nil
	}
	blockers, err := inspect.DeadBlockers(cmd.Context(), db)
	if len(blockers) == 0 {
		return err
	}
	_, err = fmt.Fprintln(out, "\nOther jobs wait for these dead letters to be replayed or resolved:")
	t := newTable(out, "ID", "QUEUE", "HOLDS")
	for _, b := range blockers {
		t.row(b.ID, b.Queue, b.Held())
	}
	return cmp.Or(err, t.flush())
}

func printSuspects(out io.Writer, queues []inspect.QueueStatus) error {
	suspects := newTable(out, "QUEUE", "SUSPECTS", "IDS")
	found := false
	for _, q := range queues {
		if q.Suspects == 0 {
			continue
		}
		count, ids := fmt.Sprint(q.Suspects), strings.Trim(fmt.Sprint(q.SuspectIDs), "[]")
		if q.IsEstimate("suspects") {
			count = "~" + count
		}
		if q.Suspects > int64(len(q.SuspectIDs)) {
			ids += " ..."
		}
		suspects.row(q.Queue, count, ids)
		found = true
	}
	if !found {
		return nil
	}
	_, err := fmt.Fprintln(out, "\nSuspects have crashed twice or more, so a worker runs them one at a time:")
	return cmp.Or(err, suspects.flush())
}

func perMinute(rate float64) string {
	if rate > 0 && rate < 10 {
		return fmt.Sprintf("%.1f", rate)
	}
	return fmt.Sprintf("%.0f", rate)
}

func percentiles(p50, p99 inspect.Seconds) string {
	if p99 == 0 {
		return ""
	}
	return p50.String() + " / " + p99.String()
}
