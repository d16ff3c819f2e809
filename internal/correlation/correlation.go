// Package correlation carries a running job's correlation id and tenant from the worker to
// the jobs that its handler enqueues.
package correlation

import "context"

// Key is the context key under which a handler's context answers with its job's
// correlation id, a string.
type Key struct{}

// From returns the correlation id of the job whose handler was given ctx, or "".
func From(ctx context.Context) string {
	id, _ := ctx.Value(Key{}).(string)
	return id
}

// TenantKey is the context key under which a handler's context answers with its job's tenant, a string.
type TenantKey struct{}

// Tenant returns the tenant of the job whose handler was given ctx, or "".
func Tenant(ctx context.Context) string {
	tenant, _ := ctx.Value(TenantKey{}).(string)
	return tenant
}
