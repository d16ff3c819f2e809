package main

import (
	"cmp"
	"slices"
)

// workload is a set of cases and the targets that their results should meet. Each is in a file of its
// own, which calls register from an init function.
type workload struct {
	name  string // as in -only
	title string
	order int  // its place in a round, and in the report
	long  bool // it runs in the first -long-rounds rounds only
	// inHarness means that what it times runs in this process, and so cannot be another commit's.
	inHarness bool
	cases     []benchCase
	targets   []target
}

// benchCase is one measurement of one system. A round runs it once, in a fresh database.
type benchCase struct {
	system  *system
	variant string // tells apart a workload's cases of one system
	run     func(*trial) error
}

// caseID names a case: "workload/system", or "workload/system/variant".
type caseID string

func (w *workload) id(c benchCase) caseID {
	id := w.name + "/" + c.system.name
	if c.variant != "" {
		id += "/" + c.variant
	}
	return caseID(id)
}

func (c benchCase) title() string {
	if c.variant != "" {
		return c.system.title + ", " + c.variant
	}
	return c.system.title
}

// target compares the median of one case's metric with the best of some others', or, if there are
// none, with the bound itself. A target with no bound only reports the ratio.
type target struct {
	of              caseID
	metric          metric
	against         []caseID
	againstMetric   metric // if it is not the same
	atLeast, atMost float64
}

// faster is the target that one case's rate is at least ratio times another's.
func faster(of caseID, ratio float64, than caseID) target {
	return target{of: of, metric: rate, against: []caseID{than}, atLeast: ratio}
}

var workloads []*workload

func register(w workload) {
	workloads = append(workloads, &w)
	slices.SortStableFunc(workloads, func(a, b *workload) int { return cmp.Compare(a.order, b.order) })
}

// each makes one case for each system.
func each(run func(*trial) error, systems ...*system) []benchCase {
	cases := make([]benchCase, len(systems))
	for i, sys := range systems {
		cases[i] = benchCase{system: sys, run: run}
	}
	return cases
}

// metric is a kind of figure, named with its unit.
type metric string

const (
	rate      metric = "jobs/s"
	walPerJob metric = "WAL bytes a job"
	memory    metric = "MB resident"
)

// findCase panics on an id that no workload has: only a mistyped target can give one. For a twin,
// it finds the case itself.
func findCase(id caseID) (*workload, benchCase) {
	for _, w := range workloads {
		for _, c := range w.cases {
			if w.id(c) == id || w.id(c)+twinSuffix == id {
				return w, c
			}
		}
	}
	panic("no such case: " + id)
}
