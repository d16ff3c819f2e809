package jobs

import "strings"

// Conflicts counts the dead letters whose replay needs [Force] because of what has happened since
// they died. One dead letter can count more than once. Retention does not make a conflict go away.
type Conflicts struct {
	// FollowedUp counts those whose on_dead follow-up has started. It may have refunded an order
	// that the replay would ship.
	FollowedUp int `json:"followed_up"`
	// Overtaken counts those that would now run after a later job of their ordering key.
	Overtaken int `json:"overtaken"`
	// Superseded counts those whose debounce key has a newer job, which has run or is still to.
	Superseded int `json:"superseded"`
	// Untracked counts those that could have any of the above, but died under schema version 2,
	// which kept no record of them.
	Untracked int `json:"untracked"`
}

// String words each kind of conflict that there is as for one job, such as "its follow-up has
// started". It is empty if there is none.
func (c Conflicts) String() string {
	var kinds []string
	if c.FollowedUp > 0 {
		kinds = append(kinds, "its follow-up has started")
	}
	if c.Overtaken > 0 {
		kinds = append(kinds, "a later job of its ordering key has gone ahead")
	}
	if c.Superseded > 0 {
		kinds = append(kinds, "its debounce key has a newer payload")
	}
	if c.Untracked > 0 {
		kinds = append(kinds, "it died before an upgrade, and its follow-up or a later job of its key may have run")
	}
	return strings.Join(kinds, ", and ")
}
