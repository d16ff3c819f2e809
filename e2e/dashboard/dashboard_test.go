package dashboard_test

import (
	"context"
	"errors"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/localpg"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/migrations"
	"github.com/stintq/stint/worker"
)

const markup = `"><blink>a&amp;b</blink>`

type charge struct {
	Account int64  `json:"account"`
	Memo    string `json:"memo"`
}

func TestFromAFailingJobToASuccessfulReplay(t *testing.T) {
	pool := testdb.New(t)
	b := newBrowser(t, pool)
	b.open("")
	b.see("No jobs yet")

	var fixed atomic.Bool
	charges := jobs.NewQueue[charge]("charges/" + markup)
	w, err := worker.New(pool, worker.Config{Logger: new(zerolog.Nop())},
		worker.Transactional(charges, func(_ context.Context, _ pgx.Tx, job *worker.Job[charge]) error {
			if !fixed.Load() {
				return errors.New("declined: " + job.Payload.Memo)
			}
			job.SetResult(job.Payload)
			return nil
		}, worker.MaxAttempts(1)))
	if err != nil {
		t.Fatal(err)
	}
	stopped := make(chan error)
	go func() { stopped <- w.Run(t.Context()) }()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	for range 4 {
		if _, err := charges.Enqueue(t.Context(), pool, charge{9007199254740993, markup}, jobs.CorrelationID(markup)); err != nil {
			t.Fatal(err)
		}
	}
	testdb.Await(t, pool, `SELECT count(*) = 4 FROM stint.dead_letters`)

	b.see(charges.Name()) // with no reload
	b.click("Dead letters")
	b.see("4 in 1 group", "declined: "+markup)
	b.click("1")
	b.see("Job 1", "9007199254740993", "declined: "+markup, "4 jobs with correlation id "+markup)

	fixed.Store(true)
	b.click("Repair")
	b.see("Repair job 1?")
	b.typeIn("payload", `{"account": 9007199254740995}`)
	b.click("Repair and replay")
	b.see("The job was replayed.", "Result", "9007199254740995")

	b.do(chromedp.KeyEvent("gd"))
	b.see("3 in 1 group")
	b.click("Replay")
	b.see("Replay 3 dead letters?", "run again (transactional)")
	b.typeIn("canary", "1")
	b.typeIn("note", markup)
	b.click("Replay 3")
	b.see("Replayed 3 of 3", "3 → 0")
	testdb.Await(t, pool, `SELECT count(*) = 4 FROM stint.all_jobs WHERE state = 'succeeded'`)
	b.click("Audit log")
	b.see(markup+" (dashboard)", `"account": 9007199254740993`)

	b.do(chromedp.KeyEvent("/"))
	// Unlike a keyboard, chromedp types a key whose default was prevented.
	b.await(`document.activeElement.id === "search" && (document.activeElement.select(), true)`)
	b.do(chromedp.KeyEvent(markup + "\r"))
	b.see("that match " + markup)
	b.do(chromedp.KeyEvent("jj\r"))
	b.see("Job 3", "replayed")

	b.do(chromedp.EmulateViewport(360, 700))
	for _, page := range []string{"", "queue?name=" + url.QueryEscape(charges.Name()), "jobs", "job?id=1", "dead", "schedules", "workers", "audit"} {
		b.open(page)
		b.await(`document.documentElement.scrollWidth <= 360`)
	}
}

func TestOutcomeUnknownNeedsItsBoxChecked(t *testing.T) {
	pool := testdb.New(t)
	testdb.Exec(t, pool, `SELECT stint.enqueue('payouts', '{}')`)
	testdb.Bury(t, pool, "payouts", "outcome_unknown", "the bank hung up")
	b := newBrowser(t, pool)
	b.open("replay?id=1")
	b.see("may already have happened", "a second time")
	b.click("Replay job 1")
	b.await(`document.activeElement.name === "checked"`)
	b.do(chromedp.KeyEvent(" "))
	b.click("Replay job 1")
	b.see("The job was replayed.")
}

func TestRefreshKeepsThePlaceThroughAnOutage(t *testing.T) {
	server, err := localpg.Start(t.Context(), localpg.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Stop(); err != nil {
			t.Error(err)
		}
	})
	pool := testdb.Connect(t, server.URL())
	if err := migrations.Up(t.Context(), pool); err != nil {
		t.Fatal(err)
	}
	testdb.Exec(t, pool, `SELECT stint.enqueue('q' || n, '{}') FROM generate_series(10, 50) AS n`)
	b := newBrowser(t, pool)
	b.open("")
	b.await(`window.opened = document.querySelector("details"), opened.open = true,
		window.focused = document.querySelector("#queue-q40 a"), focused.focus(), (window.y = focused.getBoundingClientRect().y) && scrollY > 0`)
	const inPlace = `opened.isConnected && opened.open && document.activeElement === focused && Math.abs(focused.getBoundingClientRect().y - y) < 2`

	testdb.Exec(t, pool, `SELECT stint.enqueue('q10-new', '{}')`)
	b.see("q10-new")
	b.await(inPlace)

	outage := func(during func()) {
		if err := server.Crash(); err != nil {
			t.Fatal(err)
		}
		during()
		if err := server.Restart(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	outage(func() { b.see("The database is not answering", "q40") })
	b.await(`document.querySelector("#stale").hidden && ` + inPlace)

	outage(func() {
		b.open("jobs")
		b.see("The database is not answering")
	})
	b.see("Due or ended", "q40")
}
