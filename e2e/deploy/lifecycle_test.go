package deploy

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/migrations"
	"github.com/stintq/stint/schedule"
)

// awkward is text that a mode which quotes its own arguments could get wrong.
const awkward = `it's "$1" \ \u0000 é 🙂 -- ;`

// A site is one database, as each kind of client reaches it.
type site struct {
	owner, producer, worker, operator, reader string
	// witness sees it directly, with the server's own defaults.
	witness *pgxpool.Pool
}

// siteAt is a site where everyone is the owner. Nothing need be installed in it.
func siteAt(databaseURL string, witness *pgxpool.Pool) site {
	return site{databaseURL, databaseURL, databaseURL, databaseURL, databaseURL, witness}
}

// lifeCycle uses every package and the command, and expects the same of them at any site.
func (s site) lifeCycle(t *testing.T) {
	check(t, migrations.Up(t.Context(), testdb.Connect(t, s.owner)))
	s.configure(t)
	results := s.produce(t)
	w := startEveryForm(t, s.worker)
	s.awaitOutcomes(t, results)
	s.runSchedules(t)
	w.stop()
	expectNoTrouble(t, &w.log)
	s.observe(t, results[0])
	s.mendDeadLetters(t)
	s.useCommands(t)
}

func (s site) configure(t *testing.T) {
	operator := testdb.Connect(t, s.operator)
	const keep = 50*time.Hour + 1500*time.Millisecond
	check(t, jobs.Configure(t.Context(), operator, atLeast.Name(), jobs.Changes{MaxRunning: new(3), Rate: new(500.5), KeepFinished: new(keep), MaxDepth: new(1000)}))
	settings, err := jobs.GetSettings(t.Context(), operator, atLeast.Name())
	if err != nil || settings.KeepFinished != keep || settings.Rate != 500.5 {
		t.Errorf("GetSettings gave %+v, %v", settings, err)
	}
	_, err = jobs.NewTopic[order]("paid").Subscribe(t.Context(), operator, inPgx)
	check(t, err)
}

// produce gives each form jobs 1 to 20, of which every fifth fails once, and one that always fails.
// It returns the ids of those numbered 1.
func (s site) produce(t *testing.T) (ids []int64) {
	ctx, producer := t.Context(), testdb.Connect(t, s.producer)
	throughSQL := jobs.SQL(openSQL(t, producer))
	for _, queue := range forms {
		check(t, pgx.BeginFunc(ctx, producer, func(tx pgx.Tx) error {
			ids = append(ids, enqueue(t, tx, queue, order{N: 1, Text: awkward}, jobs.IdempotencyKey(awkward)))
			return nil
		}))
		if id := enqueue(t, throughSQL, queue, order{N: -1}, jobs.IdempotencyKey(awkward)); id != ids[len(ids)-1] {
			t.Errorf("a repeated key made job %d", id)
		}
		undone := testdb.Begin(t, producer)
		enqueue(t, undone, queue, order{N: -2})
		check(t, undone.Rollback(ctx))

		enqueue(t, producer, queue, order{N: -3}, jobs.DebounceKey("d"))
		enqueue(t, producer, queue, order{N: 2, Text: awkward}, jobs.DebounceKey("d"), jobs.Delay(50*time.Millisecond))
		enqueue(t, throughSQL, queue, order{Fail: "always", Text: awkward}, jobs.Metadata(map[string]string{awkward: awkward}))
		var items []jobs.Item[order]
		for n := 3; n <= 20; n++ {
			option := []jobs.Option{jobs.Priority(-n), jobs.OrderingKey(awkward), jobs.Tenant(fmt.Sprint(n % 2))}[n%3]
			items = append(items, jobs.Item[order]{Payload: order{n, awkward, map[int]string{0: "once"}[n%5]}, Options: []jobs.Option{option}})
		}
		_, err := queue.EnqueueMany(ctx, producer, items)
		check(t, err)
	}
	_, err := jobs.NewTopic[order]("paid").Publish(ctx, producer, order{N: 21, Text: awkward})
	check(t, err)

	// In New York and most of Europe this is within hours of a change of the clocks.
	at := time.Date(2099, 11, 1, 5, 30, 0, 123456000, time.UTC)
	later := enqueue(t, producer, inPgx, order{N: -4}, jobs.RunAt(at))
	if info, err := jobs.Get(ctx, producer, later); err != nil || !info.RunAt.Equal(at) || info.State != "scheduled" {
		t.Errorf("Get gave %+v, %v", info, err)
	}
	_, err = jobs.Cancel(ctx, producer, later)
	check(t, err)
	if _, err := jobs.Get(ctx, producer, 1<<40); !errors.Is(err, jobs.ErrNotFound) {
		t.Errorf("Get of no job gave %v", err)
	}
	return ids
}

func (s site) awaitOutcomes(t *testing.T, results []int64) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	producer := testdb.Connect(t, s.producer)
	for _, id := range results {
		if result, err := jobs.Wait[order](ctx, producer, id); err != nil || result.Text != awkward {
			t.Errorf("Wait gave %+v, %v", result, err)
		}
	}
	awaitEmpty(t, s.witness)
	expect(t, s.witness, "(101,101,1,21,t)", `SELECT (count(*), count(DISTINCT (queue, n)), min(n), max(n), bool_and(said = $1)) FROM effects`, awkward)
	expect(t, s.witness, "5", `SELECT count(*) FROM stint.dead_letters WHERE reason = 'exhausted' AND attempts = 2 AND strpos(last_error, $1) > 0`, awkward)
	expect(t, s.witness, "(20,0)", `SELECT (count(*) FILTER (WHERE attempts = 2), sum(crashes)) FROM stint.finished_jobs`)
}

func (s site) runSchedules(t *testing.T) {
	ctx, operator := t.Context(), testdb.Connect(t, s.operator)
	stop, err := schedule.Declare(ctx, testdb.Connect(t, s.worker), "app", schedule.Schedule{Name: "often", Cron: "@every 1s", Queue: "ticks"})
	check(t, err)
	defer stop()
	testdb.Await(t, s.witness, `SELECT EXISTS (SELECT FROM stint.jobs WHERE queue = 'ticks')`)
	check(t, schedule.Pause(ctx, operator, "often"))

	_, err = schedule.Set(ctx, operator, schedule.Schedule{Name: "yearly", Cron: "30 3 1 7 *", Zone: "Asia/Tokyo", Queue: "ticks"})
	check(t, err)
	info, err := schedule.Get(ctx, testdb.Connect(t, s.reader), "yearly")
	if err != nil || len(info.Next) == 0 || info.Next[0].UTC().Format("Jan 2 15:04") != "Jun 30 18:30" {
		t.Errorf("schedule.Get gave %+v, %v", info, err)
	}
	_, err = schedule.Run(ctx, operator, "yearly")
	check(t, err)
	check(t, schedule.Delete(ctx, operator, "yearly"))
}

func (s site) observe(t *testing.T, id int64) {
	ctx, reader := t.Context(), testdb.Connect(t, s.reader)
	queues, err := inspect.Status(ctx, reader)
	check(t, err)
	var dead []int64
	for _, q := range queues {
		dead = append(dead, q.Dead)
	}
	if fmt.Sprint(dead) != "[1 1 1 1 1 0]" {
		t.Errorf("Status gave %+v", queues)
	}
	_, err = inspect.Totals(ctx, reader)
	check(t, err)
	_, err = inspect.History(ctx, reader, inPgx.Name(), inspect.Week)
	check(t, err)
	_, err = inspect.Workers(ctx, reader)
	check(t, err)
	_, err = inspect.Trace(ctx, reader, fmt.Sprint(id))
	check(t, err)
	_, err = inspect.Doctor(ctx, reader)
	check(t, err)
	if causes, err := jobs.DeadCauses(ctx, reader, jobs.DeadFilter{Since: time.Now().Add(-30 * time.Minute), Until: time.Now().Add(30 * time.Minute)}); err != nil || len(causes) == 0 {
		t.Errorf("DeadCauses gave %+v, %v", causes, err)
	}
}

// mendDeadLetters leaves only that of the queue "sql".
func (s site) mendDeadLetters(t *testing.T) {
	ctx, operator := t.Context(), testdb.Connect(t, s.operator)
	dead := map[string]int64{}
	for info, err := range jobs.DeadLetters(ctx, operator, jobs.DeadFilter{}) {
		check(t, err)
		dead[info.Queue] = info.ID
	}
	check(t, jobs.Replay(ctx, operator, dead["pgx"], jobs.NewPayload(order{N: 22}), jobs.Note(awkward)))
	check(t, jobs.Resolve(ctx, operator, dead["at_most"], awkward))
	check(t, jobs.Erase(ctx, operator, dead["at_most"]))
	check(t, jobs.Discard(ctx, operator, dead["at_least"]))
	scope, err := jobs.DeadScope(ctx, operator, jobs.DeadFilter{Queue: "batch"})
	check(t, err)
	_, err = scope.Discard(ctx, operator, jobs.Bulk{})
	check(t, err)
	expect(t, s.witness, "{sql}", `SELECT array_agg(queue) FROM stint.dead_letters`)
}

func (s site) useCommands(t *testing.T) {
	stint := current(t)
	config := writeFile(t, t.TempDir(), "stint.yaml", `queues: {sql: {sql: "INSERT INTO public.effects SELECT 'yaml', 0, $1->>'text'", owner: me}}`)
	for _, step := range []struct{ url, args, want string }{
		{s.owner, "migrate", "up to date"},
		{s.producer, `enqueue sql {"text":"typed"} --idempotency-key k`, "enqueued job"},
		{s.reader, "dead", "exhausted"},
		{s.operator, "replay --queue sql --yes", "replayed"},
		{s.worker, "work --drain --config " + config, "worker stopped"},
		{s.operator, "queue set sql --keep-finished 36h", "sql"},
		{s.operator, "schedule set nightly --cron @daily --queue ticks", "nightly"},
		{s.reader, "schedule list", "often"},
		{s.reader, "status", "at_least"},
		{s.reader, "show 1", "succeeded"},
		{s.reader, "trace 1", "succeeded"},
	} {
		if output := stint.run(t, step.url, strings.Fields(step.args)...); !strings.Contains(output, step.want) {
			t.Errorf("stint %s printed:\n%s", step.args, output)
		}
	}
	expect(t, s.witness, "2", `SELECT count(*) FROM effects WHERE queue = 'yaml' AND said IN ('typed', $1)`, awkward)
}
