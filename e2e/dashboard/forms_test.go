package dashboard_test

import (
	"context"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/flow"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/schedule"
	"github.com/stintq/stint/stinttest"
	"github.com/stintq/stint/worker"
)

func TestADoubleClickOverASlowLinkActsOnce(t *testing.T) {
	pool := testdb.New(t)
	if _, err := schedule.Set(t.Context(), pool, schedule.Schedule{Name: "nightly", Cron: "@daily", Queue: "reports"}); err != nil {
		t.Fatal(err)
	}
	testdb.Exec(t, pool, `SELECT stint.enqueue('payouts', '{}')`)
	testdb.Bury(t, pool, "payouts", "exhausted", "the bank was shut")
	b := newBrowser(t, pool)
	posted := b.behindSlowProxy()
	// The second click comes when the first has had its effect, and its answer is on the way.
	doubleClick := func(text string) {
		t.Helper()
		for len(posted) > 0 {
			<-posted
		}
		x, y := b.place(text)
		b.answers.Lock()
		defer b.answers.Unlock()
		b.do(chromedp.MouseClickXY(x, y))
		<-posted
		b.do(chromedp.MouseClickXY(x, y))
	}

	b.open("schedules")
	doubleClick("Run now")
	b.await(`document.querySelector("#notice.good")`)
	testdb.Await(t, pool, `SELECT count(*) = 1 FROM stint.jobs WHERE queue = 'reports'`)

	b.open("replay?id=1")
	doubleClick("Replay job 1")
	b.see("The job was replayed.")

	if err := jobs.Pause(t.Context(), pool, "reports"); err != nil {
		t.Fatal(err)
	}
	b.open("queue?name=reports")
	doubleClick("Resume")
	b.await(`document.querySelector("#notice.good")`)
	// A click that comes later still may find Pause there, which only asks.
	b.click("Pause")
	b.see("No job starts until it is resumed")
	if settings, err := jobs.GetSettings(t.Context(), pool, "reports"); err != nil || settings.Paused {
		t.Errorf("paused: %v, %v", settings.Paused, err)
	}
}

func TestALongReplaySurvivesAReloadAndStopsFromTheKeyboard(t *testing.T) {
	pool := testdb.New(t)
	for range 40 {
		testdb.Exec(t, pool, `SELECT stint.enqueue('mail', '{}')`)
		testdb.Bury(t, pool, "mail", "exhausted", "down")
	}
	b := newBrowser(t, pool)
	b.behindSlowProxy()
	b.open("replay?queue=mail")
	b.typeIn("rate", "1")
	b.click("Replay 40")
	b.see("It goes on if you leave this page")
	b.do(chromedp.Reload())
	testdb.Await(t, pool, `SELECT count(*) >= 3 FROM stint.jobs`)

	b.await(`(document.querySelector("#theme").focus(), true)`)
	b.do(chromedp.KeyEvent("\t"))
	b.await(`document.activeElement.innerText === "Stop"`)
	b.do(chromedp.KeyEvent("\r"))
	b.see("Back to dead letters", "of 40")
	testdb.Await(t, pool, `SELECT count(*) > 0 FROM stint.dead_letters`)
}

func TestAFlowIsSignalledAndThenCancelledWithAPreviewOfItsUndo(t *testing.T) {
	pool := testdb.New(t)
	orders, releases := jobs.NewQueue[int]("orders"), jobs.NewQueue[int]("releases")
	run := stinttest.StartFlow(t, pool, flow.Handler(orders, func(ctx context.Context, f *flow.Flow, _ *worker.Job[int]) error {
		_, err := flow.Step(ctx, f, markup, func(context.Context, pgx.Tx) (string, error) { return markup, nil }, flow.Undo(releases, 1))
		if err != nil {
			return err
		}
		if _, err := flow.Await[string](ctx, f, "approved", 0); err != nil {
			return err
		}
		_, err = flow.Await[string](ctx, f, "delivered", 0)
		return err
	}), 1)
	b := newBrowser(t, pool)
	b.behindSlowProxy()
	b.open("job?id=1")
	b.see("It waits at", "approved", markup)

	b.click("Signal")
	b.typeIn("payload", `"by finance"`)
	b.click("Send")
	b.await(`document.querySelector("#notice.good")`)
	run.Advance(0)
	b.see("by finance", "delivered")

	b.do(chromedp.EmulateViewport(360, 700))
	b.click("Cancel")
	b.see("These steps are then undone", "by a job of releases")
	b.await(`document.documentElement.scrollWidth <= 360`)
	b.click("Cancel job 1")
	b.see("It is being undone")
}
