package worker_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stintq/stint/worker"
)

func TestTenantThatOneJobSetsDoesNotReachTheNext(t *testing.T) {
	t.Parallel()
	const tenant = `current_setting('app.tenant', true)`
	for name, c := range map[string]struct {
		form        form
		schema, set string
	}{
		"a view reads it":    {formSQL, `CREATE VIEW mine AS SELECT ` + tenant, `SET app.tenant = 'a'`},
		"a default reads it": {formSQL, `CREATE TABLE notes (tenant text DEFAULT ` + tenant + `)`, `SET app.tenant = 'a'`},
		"a trigger sets it": {formTx, `
			CREATE FUNCTION enter() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN SET app.tenant = 'a'; RETURN NULL; END $$;
			CREATE TRIGGER enter AFTER INSERT ON effects EXECUTE FUNCTION enter()`, `INSERT INTO effects VALUES (1)`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.exec(`CREATE TABLE seen (tenant text); ` + c.schema)
			r.fill("items", 3)
			r.drain(worker.Config{}, r.handler(c.form, func(ctx context.Context, job formJob) error {
				return errors.Join(job.exec(ctx, `INSERT INTO seen SELECT `+tenant), job.exec(ctx, c.set))
			}, worker.Concurrency(1)))
			r.expect("3 0", `SELECT count(*) || ' ' || count(*) FILTER (WHERE tenant = 'a') FROM seen`)
		})
	}
}
