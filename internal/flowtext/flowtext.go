// Package flowtext puts a flow's steps into words, for the command and the dashboard.
package flowtext

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

// Wait says what a flow waits for now, and until when. It is empty for any other job.
func Wait(job *jobs.Info, steps []jobs.Step, now time.Time) string {
	if job.Undoing != "" {
		return fmt.Sprintf("%s; then it ends as %s", undoWait(steps), job.Undoing)
	}
	i := slices.IndexFunc(steps, func(s jobs.Step) bool { return s.Seq == job.Awaits })
	if i < 0 {
		return ""
	}
	s, what := steps[i], []string{}
	for _, name := range s.Signals {
		what = append(what, fmt.Sprintf("the signal %q", name))
	}
	switch {
	case s.Dead > 0:
		what = append(what, fmt.Sprintf("a person, since job %d is a dead letter", s.DeadID))
	case s.Children > 0:
		what = append(what, Children(s))
	case s.Kind == "first":
		what = append(what, "any child that it names")
	case s.Kind == "sleep":
		what = append(what, "time to pass")
	}
	text := fmt.Sprintf("step %q: %s", s.Name, strings.Join(what, " or "))
	if !s.Deadline.IsZero() {
		text += fmt.Sprintf(", until %s (%s)", s.Deadline.UTC().Format(time.DateTime), wording.Ago(s.Deadline, now))
	}
	return text
}

func undoWait(steps []jobs.Step) string {
	for _, s := range steps {
		switch {
		case s.UndoState == "dead":
			return fmt.Sprintf("a person, since job %d, which undoes step %q, is a dead letter", s.UndoID, s.Name)
		case s.UndoState == "live":
			return fmt.Sprintf("job %d, which undoes step %q", s.UndoID, s.Name)
		case s.Live > 0:
			return fmt.Sprintf("the children of step %q to stop", s.Name)
		}
	}
	if i := slices.IndexFunc(steps, func(s jobs.Step) bool { return s.Dead > 0 }); i >= 0 {
		return fmt.Sprintf("a person to say whether job %d had its effect", steps[i].DeadID)
	}
	return "a worker to undo its steps"
}

// Children is such as "job 7" or "200 jobs from 7, 3 live, 1 dead".
func Children(s jobs.Step) string {
	switch s.Children {
	case 0:
		return ""
	case 1:
		return fmt.Sprint("job ", s.ChildID)
	}
	text := fmt.Sprintf("%d jobs from %d", s.Children, s.ChildID)
	if s.Live > 0 {
		text += fmt.Sprintf(", %d live", s.Live)
	}
	if s.Dead > 0 {
		text += fmt.Sprintf(", %d dead", s.Dead)
	}
	return text
}

// Undo is such as "refunds" or "refunds: job 9, succeeded".
func Undo(s jobs.Step) string {
	switch {
	case s.UndoID != 0:
		return fmt.Sprintf("%s: job %d, %s", s.UndoQueue, s.UndoID, s.UndoState)
	case s.UndoState != "":
		return s.UndoQueue + ": " + s.UndoState
	}
	return s.UndoQueue
}

// Outcome is what came first, and the step's error or result.
func Outcome(s jobs.Step) string {
	text := cmp.Or(s.Error, string(s.Result))
	if s.Winner != "" {
		return strings.TrimSpace(fmt.Sprintf("%q came first %s", s.Winner, text))
	}
	return text
}

// WouldUndo lists the steps that have an undo yet to run, in the order in which a cancel or a discard would take them.
func WouldUndo(steps []jobs.Step) (pending []jobs.Step) {
	for _, s := range slices.Backward(steps) {
		if s.UndoQueue != "" && s.UndoState == "" {
			pending = append(pending, s)
		}
	}
	return pending
}
