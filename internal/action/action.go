// Package action holds what a jobs.ActionOption sets, for each package whose calls take one.
package action

import "github.com/stintq/stint/internal/store"

const maxNote = 1024

// Options is what a call was given.
type Options struct {
	Note           string
	Force          bool
	Payload        string // JSON
	NewOutboundKey bool
	ForReplay      bool
	Priority       *int
	RunAt          string // as SQL takes it
	ResumeKey      string
	Err            error // why an option was refused
}

// Takes is the set of options that a call has a use for.
type Takes int

// The options.
const (
	Note Takes = 1 << iota
	Force
	Payload
	NewOutboundKey
	ForReplay
	Priority
	Bulk // RunAt and ResumeKey
)

// Apply returns what opts set. It refuses one that the call would otherwise ignore.
func Apply[Option ~func(*Options)](takes Takes, opts []Option) (Options, error) {
	var o Options
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	switch {
	case o.Err != nil:
		return o, o.Err
	case o.Payload != "" && takes&Payload == 0:
		return o, store.Invalidf("only the replay of one job takes a new payload")
	case o.NewOutboundKey && takes&NewOutboundKey == 0:
		return o, store.Invalidf("only the replay of one job takes a new outbound key")
	case o.ForReplay && takes&ForReplay == 0:
		return o, store.Invalidf("only DeadScope takes ForReplay")
	case o.Priority != nil && takes&Priority == 0:
		return o, store.Invalidf("only a reschedule takes a new priority")
	case (o.RunAt != "" || o.ResumeKey != "") && takes&Bulk == 0:
		return o, store.Invalidf("only PlanBulk takes NewRunAt or ResumeKey")
	case o.Force && takes&Force == 0:
		return o, store.Invalidf("this call takes no Force: that is for one dead letter, for DeadScope, for MoveQueue and for BulkRerun")
	case o.Note == "":
		return o, nil
	case takes&Note == 0:
		return o, store.Invalidf("this call changes nothing, so it takes no Note: pass that to the call that acts")
	}
	return o, store.CheckText("a note", o.Note, maxNote)
}
