package check

import "slices"

// flows checks each flow's trail: all of its steps if it succeeded, and otherwise the first few and then their
// undos, last first.
func (v Violations) flows(h *History) {
	trails := map[int64][]string{}
	for _, m := range h.Trail {
		trails[m.Flow] = append(trails[m.Flow], m.Step)
	}
	for _, j := range h.Jobs {
		steps, got := h.Rules[j.Queue].Steps, trails[j.ID]
		want := steps
		if j.State != "succeeded" {
			done := steps[:min(len(got)/2, len(steps))]
			want = slices.Clone(done)
			for _, step := range slices.Backward(done) {
				want = append(want, "undo "+step)
			}
		}
		if !slices.Equal(got, want) {
			v.add(StepAstray, "flow %d is %s %s after %q", j.ID, j.State, j.Reason, got)
		}
	}
}
