package main

import (
	"time"

	"github.com/jackc/pgx/v5"
)

const finalRate metric = "jobs/s in the last tenth"

func init() {
	unhindered := []caseID{"snapshot/stint/no snapshot"}
	register(workload{
		name:  "snapshot",
		title: "A million jobs while an old snapshot stays open, at a concurrency of 100",
		order: 160,
		long:  true,
		cases: append(each(snapshot(true), river, graphile, pgBoss, stint),
			benchCase{system: stint, variant: "no snapshot", run: snapshot(false)}),
		targets: []target{
			{of: "snapshot/stint", metric: rate, against: unhindered, atLeast: 0.9},
			{of: "snapshot/stint", metric: finalRate, against: unhindered, againstMetric: rate, atLeast: 0.9},
		},
	})
}

func snapshot(held bool) func(*trial) error {
	return func(t *trial) error {
		if err := t.prepare(backlog{jobs: t.size(1_000_000)}); err != nil {
			return err
		}
		if held {
			report, err := pgx.Connect(t.ctx, t.url)
			if err != nil {
				return err
			}
			defer report.Close(t.ctx)
			if _, err := report.Exec(t.ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM effects"); err != nil {
				return err
			}
		}
		worker := spec{settings: settings{Concurrency: 100}}
		if t.system == pgBoss {
			worker = spec{} // there it would mean 100 fetching loops, which only slows it
		}
		if err := t.runDrain(worker, t.peerLimit(25*time.Second)); err != nil {
			return err
		}
		t.set(finalRate, lastTenthRate(t.result.Curve))
		return nil
	}
}

// snapshotCurves returns the first round's curves, each with a colour that stays its system's.
func snapshotCurves(results []*result) []series {
	colours := map[*system]string{stint: "#2f81f7", river: "#d9730d", graphile: "#1f9d6b", pgBoss: "#b461d6"}
	var curves []series
	for _, r := range results {
		if w, c := findCase(r.Case); w.name == "snapshot" && r.Round == 1 && r.Error == "" && !r.Case.isTwin() {
			curves = append(curves, series{
				name: c.title(), colour: colours[c.system], dashed: c.variant != "", points: rates(r.Curve, 25),
			})
		}
	}
	return curves
}
