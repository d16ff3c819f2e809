package worker_test

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

func init() { subprocesses["visit"] = recordVisits }

// recordVisits runs a worker whose handler records when it came and went. It never leaves the
// first visit to item 30.
func recordVisits() error {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	w, err := worker.New(pool, worker.Config{Lease: 3 * time.Second, Logger: new(zerolog.Nop())},
		worker.AtLeastOnce(items, func(ctx context.Context, job *worker.Job[item]) error {
			var visit int
			err := pool.QueryRow(ctx, `INSERT INTO visits (n, key, tenant, pid) VALUES ($1, $2, $3, $4) RETURNING id`,
				job.Payload.N, job.OrderingKey, job.Tenant, os.Getpid()).Scan(&visit)
			if err != nil {
				return err
			}
			if job.Payload.N == 30 && !job.PossibleDuplicate {
				<-ctx.Done()
			}
			_, err = pool.Exec(ctx, `UPDATE visits SET went = clock_timestamp() FROM pg_sleep(0.005) WHERE id = $1`, visit)
			return err
		}))
	if err != nil {
		return err
	}
	return w.Run(ctx)
}

// visitWithAKill has three processes empty the queue, and kills the one that gets item 30.
func (r *rig) visitWithAKill() {
	r.Helper()
	r.exec(`CREATE TABLE visits (id serial, n integer, key text, tenant text, pid integer, came timestamptz DEFAULT clock_timestamp(), went timestamptz)`)
	processes := map[int]*exec.Cmd{}
	for range 3 {
		cmd := exec.CommandContext(r.Context(), os.Args[0])
		cmd.Env, cmd.Stderr = append(os.Environ(), "STINT_TEST_PROCESS=visit", "DATABASE_URL="+r.url), os.Stderr
		if err := cmd.Start(); err != nil {
			r.Fatal(err)
		}
		r.Cleanup(func() { _ = cmd.Wait() })
		processes[cmd.Process.Pid] = cmd
	}
	r.await(`SELECT count(*) = 3 FROM stint.workers`)
	r.configure("items", jobs.Changes{Paused: new(false)})

	r.await(`SELECT true FROM visits WHERE n = 30`)
	victim := testdb.Value[int](r, r.db, `SELECT pid FROM visits WHERE n = 30`)
	killed := testdb.Value[time.Time](r, r.db, `SELECT clock_timestamp()`)
	if err := processes[victim].Process.Kill(); err != nil {
		r.Fatal(err)
	}
	r.awaitEmpty()
	r.exec(`UPDATE visits SET went = greatest(came, $1) WHERE went IS NULL AND pid = $2`, killed, victim)
	r.expect("1", `SELECT crashes FROM stint.finished_jobs WHERE payload = '{"n": 30}'`)
	r.expect("0", `SELECT count(*) FROM stint.dead_letters`)
}

// expectOverlap checks how many visits that meet a condition on a and b were ever under way at once.
func (r *rig) expectOverlap(most int, condition string) {
	r.Helper()
	r.expect(strconv.Itoa(most), `SELECT greatest($1, max((
		SELECT count(*) FROM visits AS b WHERE b.came <= a.came AND a.came <= b.went AND `+condition+`))) FROM visits AS a`, most)
}

func TestKilledProcessGivesTheOnlySlotBack(t *testing.T) {
	r := newRig(t)
	r.configure("items", jobs.Changes{Paused: new(true), MaxRunning: new(1)})
	r.fill("items", 60)
	r.visitWithAKill()
	r.expect("60", `SELECT count(DISTINCT n) FROM visits`)
	r.expectOverlap(1, "true")
}

func TestOrderAndLimitsHoldAcrossProcessesAndAKill(t *testing.T) {
	r := newRig(t)
	r.configure("items", jobs.Changes{Paused: new(true), MaxRunning: new(5), MaxRunningPerTenant: new(2), Rate: new(500.0)})
	r.fillWith(1, 180, `jsonb_build_object('ordering_key', 'key-' || n % 9, 'tenant', 't' || nullif(n % 3, 0), 'priority', n % 2)`)
	r.visitWithAKill()
	r.expect("180", `SELECT count(DISTINCT n) FROM visits`)
	r.expectOverlap(5, "true")
	r.expectOverlap(2, "a.tenant = b.tenant")
	r.expectOverlap(1, "a.key = b.key")
	r.expect("0", `SELECT count(*) FROM visits AS a JOIN visits AS b ON a.key = b.key AND a.n < b.n AND a.came > b.came`)
}
