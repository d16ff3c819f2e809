package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// result is what one trial measured.
type result struct {
	Case    caseID             `json:"case"`
	Round   int                `json:"round"`
	Error   string             `json:"error,omitempty"`
	Values  map[metric]float64 `json:"values"`
	Worker  settings           `json:"worker,omitzero"`
	Jobs    int                `json:"jobs,omitempty"`
	Seconds float64            `json:"seconds,omitempty"`
	Stopped bool               `json:"stopped,omitempty"` // at its time limit, before the backlog was gone
	Pickups []float64          `json:"pickups_ms,omitempty"`
	Curve   []point            `json:"curve,omitempty"`
}

func (r *result) String() string {
	if r.Error != "" {
		return "FAILED: " + r.Error
	}
	var parts []string
	for _, m := range slices.Backward(slices.Sorted(maps.Keys(r.Values))) {
		parts = append(parts, number(r.Values[m])+" "+string(m))
	}
	if r.Stopped {
		parts = append(parts, fmt.Sprintf("stopped after %d jobs", r.Jobs))
	}
	return strings.Join(parts, "; ")
}

// report is all that a run measured.
type report struct {
	Environment []string  `json:"environment"`
	Commit      string    `json:"commit,omitempty"`
	Results     []*result `json:"results"`
}

// values returns a metric from each round in which the case passed its checks.
func (rep *report) values(id caseID, m metric) []float64 {
	var values []float64
	for _, r := range rep.Results {
		if v, ok := r.Values[m]; ok && r.Case == id && r.Error == "" {
			values = append(values, v)
		}
	}
	return values
}

func (rep *report) markdown() string {
	var out strings.Builder
	row := func(cells ...string) { out.WriteString("| " + strings.Join(cells, " | ") + " |\n") }
	// A workload's title is on its first row only.
	rows := func(of func(*workload) [][]string) {
		for _, w := range workloads {
			title := w.title
			for _, cells := range of(w) {
				row(append([]string{title}, cells...)...)
				title = ""
			}
		}
	}
	for _, line := range rep.Environment {
		out.WriteString("- " + line + "\n")
	}
	if rep.Commit != "" {
		fmt.Fprintf(&out, "\nA ratio is this tree's figure over %s's in the same round: the median, and its 95 %% confidence interval.\n\n"+
			"| Workload | System | Figure | This tree | %[1]s | Ratio | Interval |\n|---|---|---|--:|--:|--:|--:|\n", rep.Commit)
		rows(rep.commitRows)
	}
	if slices.ContainsFunc(workloads, func(w *workload) bool { return len(rep.targetRows(w)) > 0 }) {
		out.WriteString("\n| Workload | Measured | Beside | Ratio | Target | Result |\n|---|---|---|--:|---|---|\n")
		rows(rep.targetRows)
	}
	out.WriteString("\nEach figure is the median of its rounds, with the lowest and the highest in brackets.\n" +
		"A dagger marks a drain that was stopped at its time limit.\n\n" +
		"| Workload | System | Rounds | Jobs/s | WAL bytes a job | Worker's MB | Other |\n|---|---|--:|--:|--:|--:|---|\n")
	rows(rep.caseRows)
	for _, r := range rep.Results {
		if r.Error != "" {
			fmt.Fprintf(&out, "\n**%s failed in round %d:** %s\n", r.Case, r.Round, r.Error)
		}
	}
	return out.String()
}

func (rep *report) targetRows(w *workload) (rows [][]string) {
	for _, t := range w.targets {
		if row := rep.judge(t); row != nil {
			rows = append(rows, row)
		}
	}
	return rows
}

// judge returns a target's cells, or nil if what it needs was not measured.
func (rep *report) judge(t target) []string {
	own := rep.values(t.of, t.metric)
	if len(own) == 0 {
		return nil
	}
	_, c := findCase(t.of)
	score, unit, beside, ratio := median(own), "", "", ""
	measured := fmt.Sprintf("%s: %s %s", c.title(), number(score), t.metric)
	if len(t.against) > 0 {
		id, best := rep.best(t)
		if id == "" {
			return nil
		}
		w, c := findCase(id)
		beside = c.title() + ": " + number(best)
		if !strings.HasPrefix(string(t.of), w.name+"/") {
			beside += " in `" + w.name + "`"
		}
		score, unit = score/best, "×"
		ratio = fmt.Sprintf("%.2f×", score)
	}
	goal, verdict := "", "met"
	switch {
	case t.atLeast > 0:
		goal = "≥ " + number(t.atLeast) + unit
	case t.atMost > 0:
		goal = "≤ " + number(t.atMost) + unit
	default:
		verdict = ""
	}
	if score < t.atLeast || (t.atMost > 0 && score > t.atMost) {
		verdict = "**missed**"
	}
	return []string{measured, beside, ratio, goal, verdict}
}

// best returns the hardest of the cases that a target is held against, and its median.
func (rep *report) best(t target) (best caseID, value float64) {
	for _, id := range t.against {
		values := rep.values(id, cmp.Or(t.againstMetric, t.metric))
		if len(values) == 0 {
			continue
		}
		if v, lowerWins := median(values), t.atMost > 0; best == "" || (v < value) == lowerWins {
			best, value = id, v
		}
	}
	return best, value
}

func (rep *report) caseRows(w *workload) (rows [][]string) {
	for _, c := range w.cases {
		id, title, rounds, others := w.id(c), c.title(), 0, map[metric]bool{}
		for _, r := range rep.Results {
			if r.Case != id || r.Error != "" {
				continue
			}
			rounds++
			if r.Stopped {
				title = c.title() + " †"
			}
			for m := range r.Values {
				others[m] = true
			}
		}
		if rounds == 0 {
			continue
		}
		row := []string{title, strconv.Itoa(rounds)}
		for _, m := range []metric{rate, walPerJob, memory} {
			row = append(row, spread(rep.values(id, m)))
			delete(others, m)
		}
		var rest []string
		for _, m := range slices.Sorted(maps.Keys(others)) {
			rest = append(rest, spread(rep.values(id, m))+" "+string(m))
		}
		rows = append(rows, append(row, strings.Join(rest, "; ")))
	}
	return rows
}

// spread writes a median, and the range if there is one.
func spread(values []float64) string {
	if len(values) == 0 {
		return ""
	}
	middle, low, high := number(median(values)), number(slices.Min(values)), number(slices.Max(values))
	if low == high {
		return middle
	}
	return fmt.Sprintf("%s (%s–%s)", middle, low, high)
}

// number writes three significant digits, which is more than a rerun will repeat.
func number(v float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	text := strconv.FormatFloat(rounded, 'f', -1, 64)
	if math.Abs(rounded) >= 1000 {
		for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
			text = text[:i] + "," + text[i:]
		}
	}
	return text
}
