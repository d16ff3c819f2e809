package inspect

import (
	"context"
	"errors"
	"fmt"

	"github.com/stintq/stint/internal/schema"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

const runbook = "https://github.com/stintq/stint/blob/main/docs/runbook.md#"

// Finding is something that needs attention.
type Finding struct {
	// Check names the kind of finding, such as "no_worker". The runbook lists them.
	Check    string `json:"check"`
	Queue    string `json:"queue,omitzero"` // empty if it concerns the whole database
	Owner    string `json:"owner,omitzero"` // the queue's
	Summary  string `json:"summary"`
	Evidence string `json:"evidence"`
	NextStep string `json:"next_step"`
	Runbook  string `json:"runbook"` // the URL of the section about it
}

// Diagnosis is what [Doctor] found.
type Diagnosis struct {
	// Findings is empty if all is well. The more serious kinds come first.
	Findings []Finding `json:"findings"`
	// Queues is the [Status] that the findings rest on.
	Queues []QueueStatus `json:"queues"`
}

// Doctor examines the queues, the workers and the server. A schema that is missing or outdated, or
// that has lost this role's grants, is a finding and not an error, and then the only one.
func Doctor(ctx context.Context, db jobs.DB) (*Diagnosis, error) {
	return doctor(ctx, db, usualLimits)
}

// limits are how long something may go on before it is a finding.
type limits struct {
	slotsFull, behind, waiting, transaction, acknowledgement, prepared Seconds
	// transactions stands in where the server does not tell when a transaction began.
	transactions int64
}

var usualLimits = limits{
	slotsFull: 10, behind: 30, waiting: 10 * 60, transaction: 5 * 60, acknowledgement: 60, prepared: 70, transactions: 250_000,
}

// facts is all that the checks look at.
type facts struct {
	limits
	queues    []QueueStatus
	workers   []Worker
	lastHour  map[string]hourCounts
	server    serverFacts
	damage    []schema.Damage
	overdue   []overdueSchedule
	followUps []wrongFollowUps
	// breakers has the oldest open one of each queue.
	breakers     []jobs.TenantStatus
	deadBlockers []DeadBlocker
	heldFlows    []heldFlow
}

type hourCounts struct {
	LeasesLost         int64 `json:"leases_lost"`
	PossibleDuplicates int64 `json:"possible_duplicates"`
	LargestPayload     int   `json:"largest_payload"`
}

// check is one kind of finding. To add one, add a row to checks, a section to the runbook, and a
// test that causes it.
type check struct {
	name    string
	section string // of the runbook
	find    func(*facts) []Finding
}

var checks = []check{
	{"ids_behind", "after-a-restore", damage("ids", "Ids are handed out twice")},
	{"grants_lost", "after-a-restore", damage("grants", grantsLost)},
	{"data_missing", "after-a-restore", damage("data", "The schema lacks some of its own data")},
	{"one_phase_commit", "after-a-restore", damage("citus", "An effect can commit without its job")},
	{"unsafe_setting", "unsafe-settings", unsafeSettings},
	{"no_worker", "no-worker", eachQueue(noWorker)},
	{"schedule_overdue", "overdue-schedule", overdueSchedules},
	{"followed_up_in_error", "dead-letters", eachQueue(followedUpInError)},
	{"queue_full", "backlog", eachQueue(queueFull)},
	{"line_held", "oldest-age", eachQueue(lineHeld)},
	{"dead_blocker", "dead-letters", eachQueue(deadBlocker)},
	{"held_flow", "dead-letters", eachQueue(flowHeld)},
	{"breaker_open", "failure-rate", eachQueue(breakerOpen)},
	{"retry_storm", "failure-rate", eachQueue(retryStorm)},
	{"slots_full", "backlog", eachQueue(slotsFull)},
	{"falling_behind", "backlog", eachQueue(fallingBehind)},
	{"long_wait", "oldest-age", eachQueue(longWait)},
	{"leases_lost", "leases-lost", eachQueue(leasesLost)},
	{"possible_duplicates", "possible-duplicates", eachQueue(possibleDuplicates)},
	{"unowned_dead_letters", "dead-letters", eachQueue(unownedDeadLetters)},
	{"tight_timeout", "timeouts", eachQueue(tightTimeout)},
	{"open_acknowledgement", "old-transaction", openAcknowledgements},
	{"stuck_on_node", "old-transaction", stuckOnNodes},
	{"old_transaction", "old-transaction", oldTransactions},
	{"notifications_held", "stuck-listener", notificationsHeld},
	{"large_payload", "large-payloads", eachQueue(largePayload)},
}

// eachQueue makes a check of a function that returns nil for a queue that is well.
func eachQueue(find func(*facts, QueueStatus) *Finding) func(*facts) []Finding {
	return func(f *facts) (found []Finding) {
		for _, q := range f.queues {
			if finding := find(f, q); finding != nil {
				finding.Queue, finding.Owner = q.Queue, q.Owner
				found = append(found, *finding)
			}
		}
		return found
	}
}

func doctor(ctx context.Context, db jobs.DB, limits limits) (*Diagnosis, error) {
	diagnosis := &Diagnosis{Findings: []Finding{}, Queues: []QueueStatus{}}
	if err := schema.Check(ctx, db); errors.Is(err, schema.ErrOutdated) {
		summary, evidence := "The schema is outdated", err.Error()
		if have, err := schema.Installed(ctx, db); err == nil && have == 0 {
			summary, evidence = "The schema is not installed", "This database has no stint schema, or one that was loaded without its data."
		}
		diagnosis.Findings = append(diagnosis.Findings, Finding{
			Check: "schema_outdated", Summary: summary, Evidence: evidence,
			NextStep: `Run "stint migrate" as the schema's owner. Workers of this release do not start until then.`,
			Runbook:  runbook + "schema-outdated",
		})
		return diagnosis, nil
	} else if errors.Is(err, schema.ErrGrantsLost) {
		diagnosis.Findings = append(diagnosis.Findings, Finding{
			Check: "grants_lost", Summary: grantsLost, Evidence: err.Error(), NextStep: runMigrate, Runbook: runbook + "after-a-restore",
		})
		return diagnosis, nil
	} else if err != nil {
		return nil, err
	}

	f, err := gather(ctx, db)
	if err != nil {
		return nil, err
	}
	f.limits, diagnosis.Queues = limits, f.queues
	for _, check := range checks {
		for _, finding := range check.find(f) {
			finding.Check, finding.Runbook = check.name, runbook+check.section
			diagnosis.Findings = append(diagnosis.Findings, finding)
		}
	}
	return diagnosis, nil
}

func gather(ctx context.Context, db jobs.DB) (f *facts, err error) {
	f = &facts{}
	if f.queues, err = Status(ctx, db); err != nil {
		return nil, err
	}
	if f.workers, err = Workers(ctx, db); err != nil {
		return nil, err
	}
	if f.lastHour, err = store.Decode[map[string]hourCounts](store.Queries(db).LastHour(ctx)); err != nil {
		return nil, fmt.Errorf("read the last hour's statistics: %w", err)
	}
	if f.server, err = store.Decode[serverFacts](store.Queries(db).ServerFacts(ctx)); err != nil {
		return nil, fmt.Errorf("read the server's settings and sessions: %w", err)
	}
	if f.damage, err = schema.FindDamage(ctx, db, false); err != nil {
		return nil, err
	}
	if f.overdue, err = store.Decode[[]overdueSchedule](store.Queries(db).OverdueSchedules(ctx)); err != nil {
		return nil, fmt.Errorf("read the schedules: %w", err)
	}
	if f.followUps, err = store.Decode[[]wrongFollowUps](store.Queries(db).FollowedUpInError(ctx)); err != nil {
		return nil, fmt.Errorf("read the follow-ups: %w", err)
	}
	if f.breakers, err = store.Decode[[]jobs.TenantStatus](store.Queries(db).OpenBreakers(ctx)); err != nil {
		return nil, fmt.Errorf("read the breakers: %w", err)
	}
	if f.heldFlows, err = store.Decode[[]heldFlow](store.Queries(db).HeldFlows(ctx)); err != nil {
		return nil, fmt.Errorf("find the flows that dead letters hold: %w", err)
	}
	f.deadBlockers, err = DeadBlockers(ctx, db)
	return f, err
}
