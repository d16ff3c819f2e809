package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/effect"
	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

// show prints the scope. With --json it does so only ahead of a confirmation.
func (r *recovery) show(cmd *cobra.Command, scope *jobs.Scope) error {
	if scope.Count == 0 && r.filter.IDs == nil && scope.LeftOut == 0 {
		sayNoMatch(cmd, !r.all)
		return nil
	}
	out := cmd.OutOrStdout()
	if r.asJSON {
		if r.yes || r.dryRun {
			return nil
		}
		out = cmd.ErrOrStderr()
	}
	if scope.Count > 0 {
		t, now := newTable(out, "COUNT", "QUEUE", "REASON", "FIRST", "LAST", "WHAT WILL HAPPEN"), time.Now()
		for _, g := range scope.Groups {
			t.row(g.Count, g.Queue, g.Reason, wording.Ago(g.Oldest, now), wording.Ago(g.Newest, now), r.effect(effect.Group{
				Guarantee: g.Guarantee, Paused: g.Paused, Workers: g.Workers,
				PossibleDuplicates: g.PossibleDuplicates, Conflicts: effect.Conflicts(g.Conflicts),
			}))
		}
		if err := t.flush(); err != nil {
			return err
		}
	}
	var notes strings.Builder
	if r.filter.IDs == nil {
		if scope.LeftOutInDoubt > 0 {
			fmt.Fprintf(&notes, "left out: %d that may have had their effect (%s); --force takes them\n",
				scope.LeftOutInDoubt, english.WordSeries(catalog.InDoubtReasons(), "or"))
		}
		for _, conflict := range effect.Conflicts(scope.LeftOutConflicts).Phrases() {
			fmt.Fprintf(&notes, "left out: %s; --force takes them\n", conflict)
		}
	}
	if scope.OverLimit > 0 {
		fmt.Fprintf(&notes, "left out: %d beyond --limit\n", scope.OverLimit)
	}
	_, err := fmt.Fprint(out, notes.String())
	return err
}

// print says what was done.
func (r *recovery) print(cmd *cobra.Command, report recoveryReport) error {
	if r.asJSON {
		return printJSON(cmd, report)
	}
	var text strings.Builder
	if p := report.Progress; p != nil {
		fmt.Fprintf(&text, "%s %s%s\n", r.past, wording.Plural(p.Done, "dead letter"), progressDetails(*p))
		if p.Remaining > 0 {
			fmt.Fprintf(&text, "%d not %s\n", p.Remaining, r.past)
		}
		if p.Before != (jobs.Counts{}) {
			fmt.Fprintf(&text, "depth %d -> %d, dead letters %d -> %d\n", p.Before.Depth, p.After.Depth, p.Before.Dead, p.After.Dead)
		}
	} else if r.dryRun && report.Scope.Count > 0 {
		fmt.Fprintf(&text, "would %s %s; nothing was changed\n", r.verb, wording.Plural(report.Scope.Count, "dead letter"))
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), text.String())
	return err
}

// progressDetails is such as " (3 succeeded, 1 failed again)", or empty.
func progressDetails(p jobs.Progress) string {
	var parts []string
	for _, part := range []struct {
		count int
		what  string
	}{
		{p.Succeeded, "succeeded"}, {p.Failed, "failed again"}, {p.Pending, "not yet ended"},
		{p.NeedForce, "left for want of force"}, {p.KeyTaken, "left because a live job has the unique key"},
		{p.Skipped - p.NeedForce - p.KeyTaken, "taken by someone else"},
	} {
		if part.count > 0 {
			parts = append(parts, fmt.Sprint(part.count, " ", part.what))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

// recoveryMeter shows progress on standard error: a bar on a terminal, else a line now and then.
type recoveryMeter struct {
	cmd      *cobra.Command
	past     string
	total    int
	bar      *progressbar.ProgressBar
	lastLine time.Time
}

func newRecoveryMeter(cmd *cobra.Command, past string, total int) *recoveryMeter {
	m := &recoveryMeter{cmd: cmd, past: past, total: total, lastLine: time.Now()}
	if isTerminal(cmd.ErrOrStderr()) {
		m.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(cmd.ErrOrStderr()), progressbar.OptionShowCount(),
			progressbar.OptionSetWidth(20), progressbar.OptionSetPredictTime(false), progressbar.OptionClearOnFinish())
	}
	return m
}

func (m *recoveryMeter) update(p jobs.Progress) {
	if m.bar != nil {
		m.bar.Describe(m.past + progressDetails(p))
		_ = m.bar.Set(m.total - p.Remaining - p.Pending) // a bar that cannot be drawn must not stop the work
	} else if time.Since(m.lastLine) >= 5*time.Second {
		m.cmd.PrintErrf("%s %d of %d%s\n", m.past, p.Done, m.total, progressDetails(p))
		m.lastLine = time.Now()
	}
}

func (m *recoveryMeter) clear() {
	if m.bar != nil {
		_ = m.bar.Clear()
	}
}
