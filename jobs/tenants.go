package jobs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	queries "github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/action"
	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/store"
)

// TenantChanges says what [ConfigureTenant] sets. A nil field is left as it is.
type TenantChanges struct {
	// Paused keeps the tenant's jobs from starting. Setting it to false also closes the tenant's breaker.
	Paused *bool
	// MaxRunning and Rate take the place of the queue's MaxRunningPerTenant and RatePerTenant.
	MaxRunning *int
	Rate       *float64
	Burst      *int

	// Reset lists settings to put back to their defaults, by their names in SQL, such as "rate".
	Reset []string
}

// ConfigureTenant is [Configure] for one tenant of a queue. The queue's other tenants go on at their pace.
func ConfigureTenant(ctx context.Context, db DB, queue, tenant string, changes TenantChanges, opts ...ActionOption) error {
	o, err := action.Apply(action.Note, opts)
	var settings string
	if err = cmp.Or(store.CheckQueue(queue), store.CheckText("a tenant", tenant, store.MaxKey), err); err == nil {
		settings, err = encodeChanges(catalog.TenantSettings, changes, changes.Reset)
	}
	if err == nil {
		_, err = store.Queries(db).ConfigureTenant(ctx, queries.ConfigureTenantParams{Queue: queue, Tenant: tenant, Settings: settings, Note: o.Note})
	}
	if err != nil {
		return fmt.Errorf("configure a tenant: %w", err)
	}
	return nil
}

// TenantStatus is a row of stint.tenant_status. A limit of zero means that the tenant has none of its own.
type TenantStatus struct {
	Queue      string  `json:"queue"`
	Tenant     string  `json:"tenant"` // empty for the jobs that have none
	Paused     bool    `json:"paused"`
	MaxRunning int     `json:"max_running,omitzero"`
	Rate       float64 `json:"rate,omitzero"`
	Burst      int     `json:"burst,omitzero"`

	// Failures counts the different jobs that have failed in a row, in a queue with BreakAfter.
	Failures int `json:"failures"`
	// OpenedAt is when its breaker opened, or zero if that is closed.
	OpenedAt time.Time `json:"opened_at,omitzero"`
}

// ListTenants returns the tenants that have settings of their own or failures toward a breaker, by
// queue and name. An empty queue means all.
func ListTenants(ctx context.Context, db DB, queue string) ([]TenantStatus, error) {
	tenants, err := store.Decode[[]TenantStatus](store.Queries(db).TenantStatus(ctx, queue))
	if err != nil {
		return nil, fmt.Errorf("list the tenants: %w", err)
	}
	return tenants, nil
}
