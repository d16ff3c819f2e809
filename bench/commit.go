package main

import (
	"context"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// With -commit, each of stint's cases has a twin that runs that commit's schema, workers and producers.
// They are the child processes of that commit's own harness, so protocol.go may only grow.

// twinSuffix makes a case's id into its twin's.
const twinSuffix = "@commit"

// What -commit runs unless other flags say otherwise. Many short rounds tell a small difference from
// a machine's drift better than a few long ones.
const (
	commitWorkloads = "drain,tx,enqueue,enqueue-keyed,latency"
	commitRounds    = 12
	commitScale     = 0.25
)

func (id caseID) isTwin() bool { return strings.HasSuffix(string(id), twinSuffix) }

// buildCommit builds a commit's harness in dir, and returns the program's path.
func buildCommit(ctx context.Context, commit, dir string) (string, error) {
	archive, program := filepath.Join(dir, "source.tar"), filepath.Join(dir, "bench.exe")
	for _, args := range [][]string{
		{"git", "-C", "..", "archive", "--output", archive, "--end-of-options", commit},
		{"tar", "-xf", archive, "-C", dir},
		{"go", "-C", filepath.Join(dir, "bench"), "build", "-buildvcs=false", "-o", program},
	} {
		if output, err := exec.CommandContext(ctx, args[0], args[1:]...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("build the folder bench of %s: %s: %w\n%s", commit, args[0], err, output)
		}
	}
	return program, nil
}

// withTwins puts each twin next to its case: before it in odd rounds and after it in even ones, so
// that neither gains from its place.
func withTwins(plan []caseID, round int) (both []caseID) {
	for _, id := range plan {
		switch w, c := findCase(id); {
		case c.system.driver != stint.driver || w.inHarness:
			both = append(both, id)
		case round%2 == 1:
			both = append(both, id+twinSuffix, id)
		default:
			both = append(both, id, id+twinSuffix)
		}
	}
	return both
}

// leadsFor reports whether c is one that -commit runs when no -systems are given: stint as tuned, or
// at its defaults if the workload has only that.
func (w *workload) leadsFor(c benchCase) bool {
	tuned := slices.ContainsFunc(w.cases, func(other benchCase) bool { return other.system == stint })
	return c.system == stint || c.system == stintDefaults && !tuned
}

func (rep *report) commitRows(w *workload) (rows [][]string) {
	for _, c := range w.cases {
		id := w.id(c)
		for _, m := range rep.metrics(id + twinSuffix) {
			ratios := rep.ratios(id, m)
			if len(ratios) == 0 {
				continue
			}
			interval := ""
			if low, high, ok := medianInterval(ratios); ok {
				interval = fmt.Sprintf("%.3f–%.3f", low, high)
			}
			rows = append(rows, []string{c.title(), string(m), spread(rep.values(id, m)), spread(rep.values(id+twinSuffix, m)),
				fmt.Sprintf("%.3f×", median(ratios)), interval})
		}
	}
	return rows
}

// metrics lists what was measured of a case, its rate first.
func (rep *report) metrics(id caseID) (all []metric) {
	for _, r := range rep.Results {
		for m := range r.Values {
			if r.Case == id && m != rate && !slices.Contains(all, m) {
				all = append(all, m)
			}
		}
	}
	slices.Sort(all)
	return append([]metric{rate}, all...)
}

// ratios divides a case's figure by its twin's, in each round in which both passed their checks.
func (rep *report) ratios(id caseID, m metric) (ratios []float64) {
	for _, ours := range rep.Results {
		for _, theirs := range rep.Results {
			if ours.Case == id && theirs.Case == id+twinSuffix && ours.Round == theirs.Round &&
				ours.Error+theirs.Error == "" && theirs.Values[m] != 0 {
				ratios = append(ratios, ours.Values[m]/theirs.Values[m])
			}
		}
	}
	return ratios
}

// medianInterval is the sign test's 95 % confidence interval for the median, which assumes nothing of
// how values are distributed. It takes six values or more.
func medianInterval(values []float64) (low, high float64, ok bool) {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	// exactly is the chance that k values lie below the median, and atMost that k or fewer do.
	exactly, atMost := math.Pow(0.5, float64(n)), 0.0
	for k := range n {
		if atMost += exactly; atMost > 0.025 {
			break
		}
		low, high, ok = sorted[k], sorted[n-1-k], true
		exactly *= float64(n-k) / float64(k+1)
	}
	return low, high, ok
}
