package jobs

import "github.com/stintq/stint/internal/action"

// An ActionOption adjusts a call that an operator makes, such as [Replay], [Cancel], [Configure] or
// those of package schedule. A call returns [ErrInvalid] for an option that does not apply to it.
type ActionOption func(*action.Options)

// Note says why, in up to 1 KiB, for stint.audit_log.
func Note(why string) ActionOption { return func(o *action.Options) { o.Note = why } }

// Force lets [Replay], [Discard], [DeadScope], [MoveQueue] or [BulkRerun] take a job that may have had its effect,
// and [Replay] one that has [Conflicts]. [Resolve] and [Erase] take any with or without it.
func Force() ActionOption { return func(o *action.Options) { o.Force = true } }

// NewPayload makes [Replay] repair the job. The old payload goes into the audit log, and the
// checkpoint, which belonged to it, is dropped. The job keeps its outbound key: see [NewOutboundKey].
func NewPayload(payload any) ActionOption {
	return func(o *action.Options) { o.Payload, o.Err = encodePayload(&payload) }
}

// NewOutboundKey makes [Replay] give the job a new outbound key, for a service that refuses a known
// key with a new body, or answers it with the failure that it remembers. The service then takes
// the job for a new request, so use it only if no earlier attempt had its effect.
func NewOutboundKey() ActionOption { return func(o *action.Options) { o.NewOutboundKey = true } }

// ForReplay makes [DeadScope] leave out, unless forced, the dead letters that have [Conflicts], so
// that the scope holds just what [Scope.Replay] would take.
func ForReplay() ActionOption { return func(o *action.Options) { o.ForReplay = true } }
