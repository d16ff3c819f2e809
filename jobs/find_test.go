package jobs_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

func TestAReminderIsFoundMovedAndCancelledByItsKey(t *testing.T) {
	pool, ctx := bulkDatabase(t, `SELECT`), t.Context()
	reminders := jobs.NewQueue[string]("reminders")
	ref, err := reminders.Enqueue(ctx, pool, "first", jobs.UniqueKey("trial-42"), jobs.Delay(time.Hour))
	if err != nil {
		t.Fatal(err)
	}
	if again, err := reminders.Enqueue(ctx, pool, "second", jobs.UniqueKey("trial-42")); err != nil || !again.Duplicate || again.ID != ref.ID {
		t.Errorf("a repeat: %+v, %v", again, err)
	}
	if answer, err := jobs.Reschedule(ctx, pool, ref.ID, time.Time{}, jobs.NewPriority(-5)); err != nil || answer != jobs.RescheduleDone {
		t.Errorf("reschedule: %v, %v", answer, err)
	}
	if job, err := reminders.Find(ctx, pool, "trial-42"); err != nil || job.State != jobs.StateReady || job.Priority != -5 || string(job.Payload) != `"first"` {
		t.Errorf("find: %+v, %v", job, err)
	}
	if answer, err := reminders.Cancel(ctx, pool, "trial-42"); err != nil || answer != jobs.CancelDone {
		t.Errorf("cancel: %v, %v", answer, err)
	}
	if answer, err := jobs.Reschedule(ctx, pool, ref.ID, time.Time{}); err != nil || answer != jobs.RescheduleTooLate {
		t.Errorf("reschedule once cancelled: %v, %v", answer, err)
	}
	if job, err := reminders.Find(ctx, pool, "trial-42"); err != nil || job.State != jobs.StateCancelled {
		t.Errorf("find in the history: %+v, %v", job, err)
	}
	if _, err := reminders.Find(ctx, pool, "other"); !errors.Is(err, jobs.ErrNotFound) {
		t.Errorf("an unknown key: %v", err)
	}
}

func TestAPublishedJobIsFoundOnlyWithItsTopic(t *testing.T) {
	pool := bulkDatabase(t, `SELECT stint.subscribe('paid', 'q'); SELECT stint.publish('paid', idempotency_key => 'k')`)
	q := jobs.NewQueue[any]("q")
	if job, err := jobs.NewTopic[any]("paid").Find(t.Context(), pool, q, "k"); err != nil || job.ID != 1 {
		t.Errorf("got %+v and %v", job, err)
	}
	if _, err := q.Find(t.Context(), pool, "k"); !errors.Is(err, jobs.ErrNotFound) {
		t.Errorf("without the topic: %v", err)
	}
}

func TestOptionsThatConflictEnqueueNothing(t *testing.T) {
	pool := bulkDatabase(t, `SELECT stint.enqueue('blocker')`)
	for want, lists := range map[error][][]jobs.Option{
		jobs.ErrInvalid: {
			{jobs.UniqueKey("a"), jobs.IdempotencyKey("a")}, {jobs.UniqueKey("a"), jobs.DebounceKey("a")}, {jobs.UniqueKey("")},
			{jobs.KeepEarliest()}, {jobs.Regardless()}, {jobs.After(1), jobs.DebounceKey("a")}, {jobs.After(0)}, {jobs.After(make([]int64, 100_001)...)},
		},
		jobs.ErrNotFound: {{jobs.After(1, 999)}},
	} {
		for i, options := range lists {
			if _, err := jobs.NewQueue[int]("q").Enqueue(t.Context(), pool, 1, options...); !errors.Is(err, want) {
				t.Errorf("list %d: got %v, want %v", i, err, want)
			}
		}
	}
	expectText(t, pool, "1 ready", statesSQL)
}

func TestBlockersAreReadInPagesAndWaitFollowsTheGraph(t *testing.T) {
	pool, ctx := bulkDatabase(t, `SELECT`), t.Context()
	parts, err := jobs.NewQueue[int]("parts").EnqueueMany(ctx, pool, make([]jobs.Item[int], 1200))
	if err != nil {
		t.Fatal(err)
	}
	summary, err := jobs.NewQueue[int]("summary").Enqueue(ctx, pool, 0, jobs.After(jobs.IDs(parts)...))
	if err != nil || summary.State != jobs.StateWaiting {
		t.Fatalf("got %+v and %v", summary, err)
	}
	testdb.Succeed(t, pool, "parts", `7`)
	if job, err := jobs.Get(ctx, pool, summary.ID); err != nil || fmt.Sprint(job.Blockers) != "map[succeeded:1200]" {
		t.Errorf("got %+v and %v", job, err)
	}
	sum := 0
	for blocker, err := range jobs.Blockers(ctx, pool, summary.ID) {
		if err != nil || string(blocker.Result) != "7" {
			t.Fatalf("got %+v and %v", blocker, err)
		}
		sum += 7
	}
	if sum != 7*1200 {
		t.Errorf("the results add up to %d", sum)
	}

	last := testdb.Value[int64](t, pool, `SELECT stint.enqueue('last', options => jsonb_build_object('after', ARRAY[$1::bigint]))`, summary.ID)
	testdb.Exec(t, pool, `SELECT stint.cancel($1)`, summary.ID)
	testdb.Await(t, pool, `SELECT stint._state($1) <> 'waiting' FROM stint._look('{}', '{}', '{}', '{}', '{}')`, last)
	if _, err := jobs.Wait[int](ctx, pool, last); !errors.Is(err, jobs.ErrCancelled) {
		t.Errorf("Wait: %v", err)
	}
}
