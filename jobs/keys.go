package jobs

import (
	"cmp"
	"context"

	"github.com/stintq/stint/internal/correlation"
	"github.com/stintq/stint/internal/store"
)

// UniqueKey makes the job the only live one with this key in its queue. A repeat changes nothing, and
// returns that job with [Ref].Duplicate set, even if it is running: to have the newest payload run,
// use [DebounceKey]. Any ending frees the key, a dead letter too.
//
// A key whose job is another tenant's, or is being cancelled, is [ErrKeyTaken]. It cannot go with
// [IdempotencyKey] or [DebounceKey].
func UniqueKey(key string) Option {
	return func(o *options) { o.set("unique_key", o.key("a unique key", key)) }
}

// KeepEarliest goes with [DebounceKey]. The waiting job takes the new payload, but keeps its time to
// run unless the new time is earlier. So further enqueues never put it off.
func KeepEarliest() Option {
	return func(o *options) { o.set("keep_earliest", true) }
}

// checkKeys refuses the options about keys that make no sense together.
func (o *options) checkKeys() error {
	switch unique := o.rare["unique_key"] != nil; {
	case o.IdempotencyKey != "" && o.DebounceKey != "":
		return store.Invalidf("a job cannot have both an idempotency key, which keeps the first payload, and a debounce key, which keeps the last")
	case unique && o.IdempotencyKey != "":
		return store.Invalidf("a job cannot have both a unique key, which allows one job at a time, and an idempotency key, which allows one in all")
	case unique && o.DebounceKey != "":
		return store.Invalidf("a job cannot have both a unique key, which keeps the first payload, and a debounce key, which keeps the last")
	case o.rare["keep_earliest"] != nil && o.DebounceKey == "":
		return store.Invalidf("KeepEarliest needs a DebounceKey")
	}
	return nil
}

// inherit gives a job the correlation id and the tenant of the job whose handler enqueues it, unless
// it has its own.
func (o *options) inherit(ctx context.Context) {
	o.CorrelationID = cmp.Or(o.CorrelationID, correlation.From(ctx))
	switch {
	case o.Tenant != "":
	case o.IdempotencyKey == "" && o.DebounceKey == "" && o.rare["unique_key"] == nil:
		// Only a key tells an inherited tenant from a named one, and naming it is the quicker way.
		o.Tenant = correlation.Tenant(ctx)
	default:
		o.inheritedTenant = correlation.Tenant(ctx)
	}
}
