package dashboard

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

type tenantRow struct {
	jobs.TenantStatus
	// Due is zero for a tenant that is not among the busiest.
	Due       int64
	Estimated bool
}

// Held reports whether none of the tenant's jobs start, or only one at a time.
func (t tenantRow) Held() bool { return t.Paused || !t.OpenedAt.IsZero() }

// readTenants lists the held tenants, the busiest, and then others with settings of their own.
func (d *dashboard) readTenants(ctx context.Context, p *queuePage) error {
	const most = 25
	known, err := jobs.ListTenants(ctx, d.db, p.Status.Queue)
	if err != nil {
		return err
	}
	rows, err := store.Decode[[]tenantRow](store.Queries(d.db).BusiestTenants(ctx, p.Status.Queue))
	busiest := len(rows)
	for _, status := range known {
		if i := slices.IndexFunc(rows[:busiest], func(t tenantRow) bool { return t.Tenant == status.Tenant }); i >= 0 {
			rows[i].TenantStatus = status
		} else {
			rows = append(rows, tenantRow{TenantStatus: status})
		}
	}
	heldFirst := func(a, b tenantRow) int { return cmp.Compare(oneIf(b.Held()), oneIf(a.Held())) }
	slices.SortStableFunc(rows[busiest:], heldFirst)
	p.Tenants, p.MoreTenants = rows[:min(len(rows), most)], max(len(rows)-most, 0)
	slices.SortStableFunc(p.Tenants, heldFirst)
	return err
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (d *dashboard) pauseTenant(paused bool) action {
	return func(ctx context.Context, r *http.Request) (outcome, error) {
		name := r.FormValue("name")
		err := d.checkQueue(ctx, name)
		if err == nil {
			err = jobs.ConfigureTenant(ctx, d.db, name, r.FormValue("tenant"), jobs.TenantChanges{Paused: &paused}, jobs.Note(d.note(r)))
		}
		return outcome{Next: link("queue", "name", name), Notice: pauseNotice("The tenant", paused)}, err
	}
}
