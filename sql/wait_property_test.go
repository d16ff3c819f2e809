package sql_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/stintq/stint/internal/dev/testdb"
)

// A node is a job of a random graph, as the rules of waiting see it.
type node struct {
	id         int64
	state      string
	regardless bool
	// holding has the blockers that do not count yet.
	holding []*node
	lease   lease
}

type graph struct{ nodes []*node }

// end applies a job's ending to those that wait for it, and so on down the graph.
func (g *graph) end(n *node, state string) {
	n.state = state
	for _, w := range g.nodes {
		if w.state == "waiting" && slices.Contains(w.holding, n) {
			g.review(w)
		}
	}
}

func (g *graph) review(w *node) {
	given := func(b *node) bool { return b.state == "cancelled" || b.state == "discarded" }
	w.holding = slices.DeleteFunc(w.holding, func(b *node) bool {
		return b.state == "succeeded" || w.regardless && (given(b) || b.state == "dead")
	})
	if slices.ContainsFunc(w.holding, given) {
		g.end(w, "cancelled")
	} else if len(w.holding) == 0 {
		w.state = "ready"
	}
}

func TestRandomGraphsReleaseEachWaiterOnceAndNeverEarly(t *testing.T) {
	pool := database(t)
	rapid.Check(t, func(r *rapid.T) {
		t, queue := shrinkable{t, r}, fmt.Sprint("q", serial.Add(1))
		w, g := newWorker(t, pool, queue, transactional), &graph{}
		pick := func(states ...string) *node {
			var ids []int
			for i, n := range g.nodes {
				if slices.Contains(states, n.state) {
					ids = append(ids, i)
				}
			}
			if len(ids) == 0 {
				r.Skip("no job is in", states)
			}
			return g.nodes[rapid.SampledFrom(ids).Draw(r, "job")]
		}
		add := func(db testdb.DB) *node {
			n, ids := &node{state: "waiting", regardless: rapid.Bool().Draw(r, "regardless")}, []int64{}
			for range min(len(g.nodes), rapid.IntRange(0, 4).Draw(r, "blockers")) {
				b := g.nodes[len(g.nodes)-1-rapid.IntRange(0, len(g.nodes)-1).Draw(r, "blocker")]
				n.holding, ids = append(n.holding, b), append(ids, b.id)
			}
			n.id = enqueue(t, db, fmt.Sprintf(`'%s', `, queue)+after(map[bool]string{true: regardless}[n.regardless], ids...))
			g.nodes = append(g.nodes, n)
			g.review(n)
			return n
		}
		claim := func(*rapid.T) {
			for _, l := range w.take(3) {
				n := g.nodes[slices.IndexFunc(g.nodes, func(n *node) bool { return n.id == l.ID })]
				expect(t, fmt.Sprint("the state in which job ", l.ID, " started"), n.state, "ready")
				n.state, n.lease = "running", l
			}
		}
		succeed := func(*rapid.T) {
			n := pick("running")
			w.acknowledge(n.lease)
			g.end(n, "succeeded")
		}
		operate := func(function, from, to string) func(*rapid.T) {
			return func(*rapid.T) {
				n := pick(from)
				testdb.Exec(t, pool, `SELECT stint.`+function+`($1)`, n.id)
				g.end(n, to)
			}
		}
		r.Repeat(map[string]func(*rapid.T){
			"enqueue": func(*rapid.T) { add(pool) }, "claim": claim, "claim again": claim, "succeed": succeed, "succeed too": succeed,
			"enqueue together": func(*rapid.T) {
				tx := testdb.Begin(t, pool)
				defer tx.Rollback(t.Context())
				add(tx)
				add(tx)
				commit(t, tx)
			},
			"succeed during an enqueue": func(*rapid.T) {
				n, tx := pick("running"), testdb.Begin(t, pool)
				defer tx.Rollback(t.Context())
				add(tx)
				w.acknowledgeMany(n.lease)
				g.end(n, "succeeded")
				commit(t, tx)
			},
			"die": func(*rapid.T) {
				n := pick("running")
				w.settle(n.lease, giveUp)
				g.end(n, "dead")
			},
			"cancel": operate("cancel", "ready", "cancelled"), "cancel a waiter": operate("cancel", "waiting", "cancelled"),
			"replay": operate("replay", "dead", "ready"), "resolve": operate("resolve", "dead", "succeeded"),
			"discard": operate("discard", "dead", "discarded"), "erase": operate("erase", "dead", "discarded"),
			"": func(*rapid.T) {
				applyNotes(t, pool)
				var want []string
				for _, n := range g.nodes {
					want = append(want, n.state)
				}
				got := testdb.Value[[]string](t, pool, `SELECT array_agg(state ORDER BY id) FROM stint.all_jobs WHERE queue = $1`, queue)
				expect(t, "states", fmt.Sprint(got), fmt.Sprint(want))
			},
		})
	})
}
