package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stintq/stint/e2e/chaos/check"
)

func TestMain(m *testing.M) {
	playRole()
	os.Exit(m.Run())
}

func runInTest(t *testing.T, o options) check.Violations {
	t.Helper()
	t.Parallel()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = log.Close()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the log ends:\n%s", text[max(len(text)-20_000, 0):])
		}
	})
	violations, err := run(t.Context(), o, t.Output(), log)
	if err != nil {
		t.Fatal(err)
	}
	return violations
}

func TestGuaranteesHoldThroughEveryKindOfFault(t *testing.T) {
	if v := runInTest(t, options{Seed: 1, Jobs: 20_000, Faults: 20, Duration: 25 * time.Second}); len(v) > 0 {
		t.Errorf("%d rules were broken", len(v))
	}
}

func TestCheckerNoticesTheFenceTakenOut(t *testing.T) {
	v := runInTest(t, options{Seed: 1, Jobs: 400, Faults: 4, Duration: 20 * time.Second, Only: "freeze", Break: breakFence})
	if len(v[check.EffectTwice]) == 0 {
		t.Error("no effect was found twice")
	}
}

func TestCheckerNoticesTheAcknowledgementMovedOut(t *testing.T) {
	v := runInTest(t, options{Seed: 1, Jobs: 200, Faults: 5, Duration: 10 * time.Second, Only: "kill", Break: breakAcknowledgement})
	if len(v[check.EffectTwice]) == 0 {
		t.Error("no effect was found twice")
	}
}

func TestCheckerNoticesAWaiterLetGoEarly(t *testing.T) {
	v := runInTest(t, options{Seed: 1, Jobs: 300, Faults: 1, Duration: 3 * time.Second, Only: "latency", Break: breakWait})
	if len(v[check.Early]) == 0 {
		t.Error("no waiter was found to start early")
	}
}

func TestCheckerNoticesAnUndoInTheWrongOrder(t *testing.T) {
	v := runInTest(t, options{Seed: 1, Jobs: 300, Faults: 1, Duration: 3 * time.Second, Only: "latency", Break: breakUndo})
	if len(v[check.StepAstray]) == 0 {
		t.Error("no undo was found out of order")
	}
}
