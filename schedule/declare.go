package schedule

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	queries "github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

const (
	renewEvery = 10 * time.Second
	lease      = 3 * renewEvery // how long a silent process counts as running
	endTimeout = 2 * time.Second
)

// A declaration is a process's list of schedules.
type declaration struct {
	queries        *queries.Queries
	id             int64
	source, digest string
	definitions    []definition
}

// Declare makes schedules the complete list of source, which names the program or file and stays
// the same from one version of it to the next. db is a pool; a transaction is [jobs.ErrInvalid].
//
// It returns once the list is stored, and ctx bounds only that. Until stop is called, a goroutine
// shows every ten seconds that the process still runs; a failure there is logged to
// zerolog.Ctx(ctx) and tried again. Call stop before closing the pool. It waits for the goroutine,
// and may be called again. The schedules go on ticking after it.
//
// Processes that run different versions of the list do not undo each other. For each name, the
// version that appeared last wins while any process runs it; so an old process that restarts
// changes nothing, and a rollback takes effect once the newer processes have gone. A schedule of
// source that no running process declares stops ticking and is listed as removed, until it is
// deleted or declared again. As with [Set], a pause and the next tick are kept.
//
// It returns [jobs.ErrInvalid], and changes nothing, if another source has a schedule of the same
// name. Only one with the same Cron, Zone, Queue and Payload, whose source has no running process,
// passes to the new source.
func Declare(ctx context.Context, db jobs.DB, source string, schedules ...Schedule) (stop func(), err error) {
	if store.IsTransaction(db) {
		return nil, store.Invalidf("the schedules of %q are renewed for as long as the process runs; pass the pool, not a transaction", source)
	}
	d, err := newDeclaration(ctx, db, source, schedules)
	if err != nil {
		return nil, err
	}
	return d.keep(ctx, renewEvery), nil
}

func newDeclaration(ctx context.Context, db jobs.DB, source string, schedules []Schedule) (*declaration, error) {
	if err := store.CheckText("a source of schedules", source, store.MaxKey); err != nil {
		return nil, err
	}
	definitions, err := defineAll(schedules)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(definitions)
	if err != nil {
		return nil, err
	}
	d := &declaration{
		queries: store.Queries(db), id: rand.Int64(), source: source,
		digest: fmt.Sprintf("%x", sha256.Sum256(text)), definitions: definitions,
	}
	if err := d.renew(ctx); err != nil {
		return nil, fmt.Errorf("declare the schedules of %q: %w", source, err)
	}
	return d, nil
}

// defineAll sorts by name, so that the order of a list does not make it a new version.
func defineAll(schedules []Schedule) ([]definition, error) {
	definitions := make([]definition, len(schedules))
	for i, s := range schedules {
		var err error
		if definitions[i], err = define(s); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(definitions, func(a, b definition) int { return strings.Compare(a.Name, b.Name) })
	for i := 1; i < len(definitions); i++ {
		if name := definitions[i].Name; name == definitions[i-1].Name {
			return nil, store.Invalidf("two schedules are named %q", name)
		}
	}
	return definitions, nil
}

// keep renews d until stop is called. A renewal also finishes what waited for another version to go.
func (d *declaration) keep(ctx context.Context, every time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() { d.loop(ctx, every) })
	return func() {
		cancel()
		renewing.Wait()
	}
}

func (d *declaration) loop(ctx context.Context, every time.Duration) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			if err := d.renew(ctx); err != nil && ctx.Err() == nil {
				zerolog.Ctx(ctx).Warn().Err(err).Str("source", d.source).Msg("could not renew the declared schedules")
			}
		case <-ctx.Done():
			d.end(context.WithoutCancel(ctx))
			return
		}
	}
}

func (d *declaration) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lease)
	defer cancel()
	now, err := d.queries.ScheduleClock(ctx)
	if err != nil {
		return err
	}
	timed := make([]definition, len(d.definitions))
	for i, definition := range d.definitions {
		timed[i] = definition.from(now)
	}
	text, err := json.Marshal(timed)
	if err != nil {
		return err
	}
	_, err = d.queries.DeclareSchedules(ctx, queries.DeclareSchedulesParams{
		ID: d.id, Source: d.source, Digest: d.digest, Definitions: string(text), LeaseSeconds: lease.Seconds(),
	})
	return err
}

// end spares the process's successor the wait for its lease.
func (d *declaration) end(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, endTimeout)
	defer cancel()
	if _, err := d.queries.EndDeclaration(ctx, d.id); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Str("source", d.source).Msg("could not end the declaration of schedules; it will lapse")
	}
}
