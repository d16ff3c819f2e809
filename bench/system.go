package main

import (
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgxpool"
)

// system is one thing that is measured.
type system struct {
	name   string // as in -systems
	title  string // as in the report
	driver string // systems with one driver share a schema

	// open makes the driver of a Go system. For the others, node/<driver>.js does.
	open func(spec, *pgxpool.Pool) (driver, error)
	// program serves as a Go system's child processes, if not this one.
	program string
	// tuned holds the worker's settings for each handler.
	tuned map[string]settings

	// fill returns a statement that enqueues the jobs numbered $1 to $2.
	fill func(backlog) string
	// unfinished is the FROM and WHERE of the jobs that are due and not yet acknowledged.
	unfinished string
	// newest is an indexed column that finds those enqueued last.
	newest string
	// payload is the column that holds the payload.
	payload string
}

// systems is in the order in which they take turns.
var systems = []*system{stint, stintDefaults, river, graphile, pgBoss, dbosSystem, bare, bareClient}

// findSystem returns nil for a name it does not know.
func findSystem(name string) *system {
	if i := slices.IndexFunc(systems, func(s *system) bool { return s.name == name }); i >= 0 {
		return systems[i]
	}
	return nil
}

// backlog is what a trial's database holds at the start.
type backlog struct {
	jobs     int
	keyed    bool
	prompt   bool   // see spec.Prompt
	queues   int    // stint only: deal the jobs out over this many queues
	tomorrow int    // stint only: this many more jobs, due tomorrow, at a more urgent priority
	options  string // stint only: a jsonb expression of n, with more fields for enqueue_many
}

// queueNames returns q0, q1 and so on; at least one.
func queueNames(count int) []string {
	names := make([]string, max(1, count))
	for i := range names {
		names[i] = fmt.Sprintf("q%d", i)
	}
	return names
}

// keyFor is job n's idempotency key.
func keyFor(n int) string { return fmt.Sprintf("key-%d", n) }
