package main

import (
	"io"
	"time"

	"github.com/stintq/stint/internal/flowtext"
	"github.com/stintq/stint/jobs"
)

func showSteps(out io.Writer, steps []jobs.Step, now time.Time) error {
	const longestResult = 60
	if len(steps) == 0 {
		return nil
	}
	if _, err := io.WriteString(out, "\n"); err != nil {
		return err
	}
	t := newTable(out, "STEP", "KIND", "STATE", "REACHED", "CHILDREN", "UNDO", "OUTCOME")
	for _, s := range steps {
		outcome := []rune(flowtext.Outcome(s))
		if len(outcome) > longestResult {
			outcome = append(outcome[:longestResult], []rune("… (see --json)")...)
		}
		t.row(s.Name, s.Kind, s.State, showTime(s.StartedAt, now), flowtext.Children(s), flowtext.Undo(s), string(outcome))
	}
	return t.flush()
}
