package main

import (
	"slices"
	"strings"
	"testing"
)

func TestACommitTakesTurnsWithThisTree(t *testing.T) {
	for args, want := range map[string][2][]caseID{
		"-only enqueue,latency": {
			{"enqueue/stint@commit", "enqueue/stint", "latency/stint-defaults@commit", "latency/stint-defaults"},
			{"enqueue/stint", "enqueue/stint@commit", "latency/stint-defaults", "latency/stint-defaults@commit"},
		},
		"-only drain -systems river,stint": {
			{"drain/river", "drain/stint@commit", "drain/stint"},
			{"drain/river", "drain/stint", "drain/stint@commit"},
		},
	} {
		opts, err := parseOptions(strings.Fields("-commit v1 " + args))
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range want {
			if got := opts.plan(i + 1); !slices.Equal(got, want) {
				t.Errorf("%s: round %d is %v, want %v", args, i+1, got, want)
			}
		}
	}
}

func TestRatiosToACommitAreTakenWithinRounds(t *testing.T) {
	rep := &report{Commit: "v1"}
	add := func(id caseID, round int, value float64, failure string) {
		rep.Results = append(rep.Results, &result{Case: id, Round: round, Error: failure, Values: map[metric]float64{rate: value}})
	}
	// The machine runs ten times as fast in every other round. For 12 values, the interval runs from the third to the tenth.
	for round := 1; round <= 12; round++ {
		speed := float64(10 + 90*(round%2))
		add("drain/stint@commit", round, 100*speed, "")
		add("drain/stint", round, float64(90+round)*speed, "")
	}
	add("drain/stint@commit", 13, 1, "lost")
	add("drain/stint", 13, 1020, "")
	if text, want := rep.markdown(), "| 5,500 (1,000–10,000) | 0.965× | 0.930–1.000 |"; !strings.Contains(text, want) {
		t.Errorf("no %q in:\n%s", want, text)
	}
	if _, _, ok := medianInterval([]float64{1, 2, 3, 4, 5}); ok {
		t.Error("five values gave an interval")
	}
}
