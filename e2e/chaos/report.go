package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/stintq/stint/e2e/chaos/check"
)

func (h *harness) report(history *check.History, v check.Violations, version string, took time.Duration) {
	w := tabwriter.NewWriter(h.out, 0, 0, 2, ' ', 0)
	defer func() { _ = w.Flush() }()

	var total tally
	fmt.Fprintf(w, "\nFAULT\tINJECTED\tWITH JOBS IN FLIGHT\n")
	for _, f := range append(slices.Clone(faults), upgradeFault) {
		if !h.applies(f) {
			continue
		}
		t := h.tallies[f.name]
		total = tally{total.injected + t.injected, total.inFlight + t.inFlight}
		fmt.Fprintf(w, "%s\t%d\t%d\n", f.title, t.injected, t.inFlight)
	}
	fmt.Fprintf(w, "all\t%d\t%d\n", total.injected, total.inFlight)
	if err := h.cluster.mountErr; err != nil {
		fmt.Fprintf(w, "\nThe disk was never filled: that needs the right to mount a tmpfs (%s).\n", strings.TrimSpace(err.Error()))
	}

	fmt.Fprintf(w, "\nSEEN\tCOUNT\n")
	seen := observations(history)
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		fmt.Fprintf(w, "%s\t%d\n", name, seen[name])
	}

	violations := 0
	fmt.Fprintf(w, "\nVIOLATION\tCOUNT\n")
	for _, rule := range check.AllRules {
		violations += len(v[rule])
		fmt.Fprintf(w, "%s\t%d\n", rule, len(v[rule]))
	}
	for _, rule := range check.AllRules {
		for _, example := range v[rule][:min(len(v[rule]), 8)] {
			fmt.Fprintf(w, "  %s: %s\n", rule, example)
		}
	}
	fmt.Fprintf(w, "\n%d jobs, %d faults, %d violations in %v (seed %d, PostgreSQL %s)\n",
		len(history.Jobs), total.injected, violations, took.Round(time.Second), h.Seed, version)
}

// observations show that the faults reached the cases which the rules are about.
func observations(history *check.History) map[string]int {
	seen, numbers := map[string]int{}, map[int64]bool{}
	for _, j := range history.Jobs {
		seen["jobs in "+j.Queue]++
		if j.State != "succeeded" {
			seen[strings.TrimSpace(fmt.Sprint("of ", j.Queue, ": ", j.State, " ", j.Reason))]++
		}
		if j.Number != 0 && numbers[j.Number] {
			seen["jobs that took an earlier job's key"]++
		}
		numbers[j.Number] = true
		if j.Crashes > 0 {
			seen["jobs that lost a lease or connection"]++
		}
	}
	for _, r := range history.Receipts {
		if r.IDs != nil {
			seen["producers' transactions "+string(r.Outcome)]++
		}
	}
	sent := map[int64]bool{}
	for _, s := range history.Sends {
		if seen["sends"]++; sent[s.JobID] {
			seen["sends that were repeats"]++
		}
		sent[s.JobID] = true
	}
	return seen
}
