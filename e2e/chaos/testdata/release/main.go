// Release is built with the last release's packages, and plays a worker or a producer until the harness upgrades
// it. It speaks as those of the harness do, and uses the queues that need nothing newer.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/migrations"
	"github.com/stintq/stint/worker"
)

type payload struct {
	N      int64 `json:"n"`
	Millis int   `json:"millis,omitzero"`
}

var role struct {
	Kind, Database, Provider string
	Index                    int
}

var (
	busy, succeeded atomic.Int64
	errPlanned      = errors.New("failed as planned")
)

func queue(name string) jobs.Queue[payload] { return jobs.NewQueue[payload](name) }

func main() {
	ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	check(json.Unmarshal([]byte(os.Getenv("STINT_CHAOS_ROLE")), &role))
	pool, err := pgxpool.New(ctx, role.Database+"&pool_max_conns=8")
	check(err)
	check(map[string]func(context.Context, *pgxpool.Pool) error{"migrator": migrations.Up, "worker": work, "producer": produce}[role.Kind](ctx, pool))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func work(ctx context.Context, pool *pgxpool.Pool) error {
	soon := worker.Backoff(200*time.Millisecond, 2*time.Second)
	config := worker.Config{Lease: 2 * time.Second, ShutdownGrace: 20 * time.Millisecond, OnEvent: func(e worker.Event) {
		if e.Kind == worker.EventSucceeded {
			succeeded.Add(1)
		}
	}}
	w, err := worker.New(pool, config,
		worker.Transactional(queue("reports"), write, soon), worker.Transactional(queue("postings"), write, soon),
		worker.Transactional(queue("exports"), write, soon),
		worker.AtLeastOnce(queue("mail"), send, soon), worker.AtMostOnce(queue("payouts"), send, soon))
	if err != nil {
		return err
	}
	go func() {
		for range time.Tick(10 * time.Millisecond) {
			fmt.Printf(`{"Busy": %t, "Succeeded": %d}`+"\n", busy.Load() > 0, succeeded.Load())
		}
	}()
	for {
		if err = w.Run(ctx); ctx.Err() != nil || succeeded.Load() > 0 {
			return err
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func write(ctx context.Context, tx pgx.Tx, job *worker.Job[payload]) error {
	busy.Add(1)
	defer busy.Add(-1)
	_, err := tx.Exec(ctx, `INSERT INTO ledger SELECT $1, statement_timestamp(), clock_timestamp() FROM pg_sleep($2 / 1000.0)`,
		job.ID, job.Payload.Millis)
	return err
}

func send(ctx context.Context, job *worker.Job[payload]) error {
	body := fmt.Appendf(nil, `{"JobID": %d, "OutboundKey": %q, "Flagged": %t}`, job.ID, job.OutboundKey, job.PossibleDuplicate)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, role.Provider, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return map[int]error{http.StatusTooManyRequests: worker.NotSent(errPlanned), http.StatusInternalServerError: errPlanned}[response.StatusCode]
}

type receipt struct {
	Order, First int64
	IDs          []int64
	Outcome      string
	Added        int
}

func produce(ctx context.Context, pool *pgxpool.Pool) error {
	const perLot = 4
	for next := int64(role.Index+1) << 40; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		name := []string{"reports", "postings", "exports", "mail", "payouts"}[rand.IntN(5)]
		r, items := receipt{Order: next, First: next + 1, Outcome: "rolled back"}, make([]jobs.Item[payload], perLot)
		for i := range items {
			items[i].Payload = payload{N: r.First + int64(i), Millis: 20}
			items[i].Options = map[string][]jobs.Option{
				"postings": {jobs.OrderingKey(fmt.Sprintf("account %d.%d", role.Index, rand.IntN(3)))},
				"exports":  {jobs.Tenant(fmt.Sprint("tenant ", rand.IntN(2)))},
				"payouts":  {jobs.IdempotencyKey(strconv.FormatInt(items[i].Payload.N, 10))},
			}[name]
		}
		next += perLot + 1
		limited, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		err := pgx.BeginFunc(limited, pool, func(tx pgx.Tx) error {
			if _, err := tx.Exec(limited, `INSERT INTO orders VALUES ($1)`, r.Order); err != nil {
				return err
			}
			refs, err := queue(name).EnqueueMany(limited, tx, items)
			for _, ref := range refs {
				r.IDs, r.Outcome = append(r.IDs, ref.ID), "in doubt"
			}
			return err
		})
		if cancel(); err == nil {
			r.Outcome, r.Added = "committed", perLot
		}
		if err := json.NewEncoder(os.Stdout).Encode(r); err != nil {
			return err
		}
	}
	return nil
}
