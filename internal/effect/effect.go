// Package effect says what will become of a group of dead letters, so that the command line and
// the dashboard preview a change in the same words.
package effect

import (
	"fmt"
	"slices"

	"github.com/stintq/stint/jobs"
)

// Replay is such as "run again (transactional) once the queue has a worker".
func Replay(g jobs.ScopeGroup) string {
	effect := "run again"
	if g.Guarantee != "" {
		effect += " (" + g.Guarantee + ")"
	}
	if g.Paused {
		effect += " once the queue is resumed"
	} else if g.Workers == 0 {
		effect += " once the queue has a worker"
	}
	if g.PossibleDuplicates > 0 {
		effect += fmt.Sprintf("; %d may repeat an effect", g.PossibleDuplicates)
	}
	for _, conflict := range Conflicts(g.Conflicts) {
		effect += "; " + conflict
	}
	return effect
}

// Conflicts has a phrase for each kind, such as "3 whose follow-up has started".
func Conflicts(c jobs.Conflicts) (phrases []string) {
	for _, kind := range []struct {
		count int
		what  string
	}{
		{c.FollowedUp, "whose follow-up has started"},
		{c.Overtaken, "that would run after a later job of the same ordering key"},
		{c.Superseded, "whose debounce key has a newer payload"},
		{c.Untracked, "from before an upgrade, whose follow-up or a later job of the same key may have run"},
	} {
		if kind.count > 0 {
			phrases = append(phrases, fmt.Sprint(kind.count, " ", kind.what))
		}
	}
	return phrases
}

// Resolve warns of follow-ups that it is too late to cancel.
func Resolve(g jobs.ScopeGroup) string {
	effect := "count as succeeded, without running"
	for _, conflict := range Conflicts(jobs.Conflicts{FollowedUp: g.Conflicts.FollowedUp}) {
		effect += "; " + conflict
	}
	return effect
}

// CallsOutside reports whether the scope has a handler that may send an outbound key to a service.
func CallsOutside(s *jobs.Scope) bool {
	return slices.ContainsFunc(s.Groups, func(g jobs.ScopeGroup) bool { return g.Guarantee != "" && g.Guarantee != "transactional" })
}

// Discard is the same for every group.
func Discard(jobs.ScopeGroup) string { return "never run; this cannot be undone" }
