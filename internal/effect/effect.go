// Package effect says what will become of a group of dead letters, so that the command line and
// the dashboard preview a change in the same words.
package effect

import "fmt"

// A Group is what matters here of a jobs.ScopeGroup.
type Group struct {
	Guarantee                   string
	Paused                      bool
	Workers, PossibleDuplicates int
	Conflicts                   Conflicts
}

// Conflicts is a jobs.Conflicts, which converts to it.
type Conflicts struct{ FollowedUp, Overtaken, Superseded, Untracked int }

// Replay is such as "run again (transactional) once the queue has a worker".
func Replay(g Group) string {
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
	for _, conflict := range g.Conflicts.Phrases() {
		effect += "; " + conflict
	}
	return effect
}

// Phrases has one for each kind, such as "3 whose follow-up has started".
func (c Conflicts) Phrases() (phrases []string) {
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
func Resolve(g Group) string {
	effect := "count as succeeded, without running"
	for _, conflict := range (Conflicts{FollowedUp: g.Conflicts.FollowedUp}).Phrases() {
		effect += "; " + conflict
	}
	return effect
}

// CallsOutside reports whether a handler with this guarantee may send an outbound key to a service.
func CallsOutside(guarantee string) bool { return guarantee != "" && guarantee != "transactional" }

// Discard is the same for every group.
func Discard(Group) string { return "never run; this cannot be undone" }
