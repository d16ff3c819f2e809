package dashboard

import (
	"context"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

// mostNodes is how many blockers or waiters are drawn one by one.
const mostNodes = 6

// A graph is the jobs that one waits for, and those that wait for it.
type graph struct {
	Blockers, Waiters []struct {
		ID    int64
		Queue string
		State jobs.State
	}
	// Shares stand for the blockers if there are many. Blockers then has only dead letters.
	Shares              []share
	Total, OtherWaiters int
}

// A share is one part of a bar. At and Width are percentages.
type share struct {
	State     string
	Count     int
	At, Width string
}

func (d *dashboard) graphOf(ctx context.Context, job *jobs.Info) (*graph, error) {
	total := 0
	for _, n := range job.Blockers {
		total += n
	}
	if total == 0 && job.Waiters == 0 {
		return nil, nil
	}
	g, err := store.Decode[*graph](store.Queries(d.db).Neighbours(ctx, db.NeighboursParams{ID: job.ID, Most: mostNodes, OnlyDead: total > mostNodes}))
	if err != nil {
		return nil, err
	}
	g.Total, g.OtherWaiters = total, max(job.Waiters-len(g.Waiters), 0)
	before := 0
	for _, state := range append(catalog.StateNames(), string(jobs.Lost)) {
		if n := job.Blockers[jobs.State(state)]; n > 0 && total > mostNodes {
			g.Shares = append(g.Shares, share{state, n, percent(100 * float64(before) / float64(total)), percent(100 * float64(n) / float64(total))})
			before += n
		}
	}
	return g, nil
}
