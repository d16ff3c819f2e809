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

func TestGuaranteesHoldThroughAnUpgradeAndEveryKindOfFault(t *testing.T) {
	if v := runInTest(t, options{Seed: 1, Jobs: 20_000, Faults: 32, Duration: 40 * time.Second, Upgrade: true}); len(v) > 0 {
		t.Errorf("%d rules were broken", len(v))
	}
}

func TestCheckerNoticesEachBreakage(t *testing.T) {
	brief := options{Jobs: 300, Faults: 1, Duration: 3 * time.Second, Only: "latency"}
	for name, c := range map[string]struct {
		options
		want check.Rule
	}{
		breakFence:           {options{Jobs: 400, Faults: 4, Duration: 20 * time.Second, Only: "freeze"}, check.EffectTwice},
		breakAcknowledgement: {options{Jobs: 200, Faults: 5, Duration: 10 * time.Second, Only: "kill"}, check.EffectTwice},
		breakWait:            {brief, check.Early},
		breakRelease:         {brief, check.Unfinished},
		breakUndo:            {brief, check.StepAstray},
		breakExpiry:          {brief, check.Late},
		breakRetry:           {brief, check.Unfinished},
	} {
		t.Run(name, func(t *testing.T) {
			c.Seed, c.Break = 1, name
			if len(runInTest(t, c.options)[c.want]) == 0 {
				t.Errorf("found no %s", c.want)
			}
		})
	}
}
