package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/e2e/chaos/check"
	"github.com/stintq/stint/jobs"
)

// A product is one kind of transaction that producers make.
type product struct {
	queue jobs.Queue[payload]
	count int
	// weight is its share of the transactions.
	weight, millis int
	keyed          bool
}

var products = []product{
	{queue: views, count: 800, weight: 3},
	{queue: clicks, count: 250, weight: 6},
	{queue: entries, count: 500, weight: 6},
	{queue: syncs, count: 1, weight: 8, millis: 20},
	{queue: drafts, count: 1, weight: 12, millis: 20},
	{queue: codes, count: 20, weight: 2, millis: 10},
	{queue: hooks, count: 12, weight: 3},
	{queue: parts, count: 8, weight: 6, millis: 2},
	{queue: deposits, count: 12, weight: 4},
	{queue: documents, count: 6, weight: 2},
	{queue: trips, count: 20, weight: 6, keyed: true},
	{queue: views, count: 200, weight: 2, keyed: true},
	{queue: charges, count: 15, weight: 6, keyed: true},
	{queue: charges, count: 1, weight: 6, keyed: true},
	{queue: stock, count: 8, weight: 4},
	{queue: transfers, count: 4, weight: 4, millis: 100},
	{queue: reports, count: 3, weight: 6, millis: 400},
	{queue: postings, count: 8, weight: 4, millis: 2},
	{queue: exports, count: 8, weight: 2, millis: 40},
	{queue: metered, count: 20, weight: 1},
	{queue: mail, count: 20, weight: 6, millis: 50},
	{queue: payouts, count: 8, weight: 5, millis: 50, keyed: true},
}

var padding = strings.Repeat("lorem ipsum ", 50_000)

// A lot is the jobs of one transaction.
type lot struct {
	product
	first int64
	items []jobs.Item[payload]
}

// A journalLine is what a producer prints for each transaction.
type journalLine struct {
	check.Receipt
	// Added is how many jobs this made the producer sure of.
	Added int
}

type producer struct {
	role
	pool    *pgxpool.Pool
	random  *rand.Rand
	journal *json.Encoder
	// next numbers both orders and jobs.
	next int64
	// lastPart is a job of an earlier transaction, for a waiter to race with.
	lastPart []int64
}

// produce enqueues at an even pace until ctx ends.
func produce(ctx context.Context, r role) error {
	pool, err := pgxpool.New(ctx, r.Database)
	if err != nil {
		return err
	}
	p := &producer{
		role: r, pool: pool, journal: json.NewEncoder(os.Stdout), next: int64(r.Index+1) << 40,
		random: rand.New(rand.NewPCG(r.Options.Seed, uint64(r.Index+1))),
	}
	var menu []product
	for _, product := range products {
		for range product.weight {
			menu = append(menu, product)
		}
	}
	switch r.Options.Break {
	case breakExpiry:
		menu = []product{{queue: reports, count: 1, millis: 400}, {queue: codes, count: 60, millis: 100}}
	case breakRetry:
		menu = []product{{queue: reports, count: 1, millis: 400}, {queue: mail, count: 50}}
	case breakWait, breakRelease, breakUndo:
		menu = []product{{queue: reports, count: 1, millis: 400}, {queue: parts, count: 8, millis: 20}, {queue: trips, count: 8}}
	case breakFence, breakAcknowledgement:
		// Only slow transactional jobs, so that every fault lands where the breakage matters.
		menu = []product{{queue: reports, count: 4, millis: 400}}
	}
	perJob := producers * r.Options.Duration / time.Duration(r.Options.Jobs)
	for due := time.Now(); pause(ctx, time.Until(due)); {
		l := p.newLot(menu[p.random.IntN(len(menu))])
		// With keys, a producer repeats what failed, and now and then what did not.
		for sure := false; ctx.Err() == nil; {
			line := journalLine{Receipt: p.transact(l, p.random.IntN(20) == 0)}
			if line.Outcome == check.Committed && !sure {
				sure, line.Added = true, l.count
				due = due.Add(perJob * time.Duration(l.count))
			}
			if err := p.journal.Encode(line); err != nil {
				return err
			}
			if line.IDs == nil {
				pause(ctx, 100*time.Millisecond)
			}
			if !l.keyed || sure && p.random.IntN(5) > 0 {
				break
			}
		}
	}
	return nil
}

func (p *producer) newLot(product product) lot {
	l := lot{product: product, first: p.next}
	for range l.count {
		item := jobs.Item[payload]{Payload: payload{N: p.next, Millis: l.millis}}
		p.next++
		if l.keyed {
			item.Options = append(item.Options, jobs.IdempotencyKey(strconv.FormatInt(item.Payload.N, 10)))
		}
		failures := 50
		switch l.queue {
		case views, clicks:
			failures = 20_000
		case entries:
			failures = 2000
			item.Options = append(item.Options, jobs.OrderingKey(fmt.Sprintf("book %d.%d", p.Index, p.random.IntN(30))))
		case transfers, deposits, parts:
			failures = 0
		case syncs:
			item.Payload.Key = fmt.Sprint("sync ", p.random.IntN(2))
			item.Options = append(item.Options, jobs.UniqueKey(item.Payload.Key))
		case drafts:
			item.Payload.Key, failures = fmt.Sprintf("draft %d.%d", p.Index, p.random.IntN(2)), 0
			item.Options = append(item.Options, jobs.DebounceKey(item.Payload.Key), jobs.Delay(between(p.random, 0, time.Second)))
		case codes:
			item.Payload.Expires = time.Now().Add(between(p.random, 50*time.Millisecond, time.Second))
			item.Options = append(item.Options, jobs.ExpiresAt(item.Payload.Expires))
		case documents:
			item.Payload.Pad = padding
		case reports:
			item.Payload.Fickle, item.Payload.Eager = p.random.IntN(10) == 0, p.Options.Break == "" && p.random.IntN(10) == 0
		case trips:
			item.Payload.Fickle, item.Payload.Doomed, item.Payload.Flaky = p.random.IntN(4) == 0, p.random.IntN(5) == 0, p.random.IntN(20) == 0
			failures = 0
		case charges:
			item.Payload.Parent = p.random.IntN(5) == 0
			item.Options = append(item.Options, jobs.Priority(p.random.IntN(3)), jobs.Delay(time.Duration(p.random.IntN(2))*time.Second))
		case postings:
			item.Options = append(item.Options, jobs.OrderingKey(fmt.Sprintf("account %d.%d", p.Index, p.random.IntN(6))))
		case exports, hooks:
			item.Options = append(item.Options, jobs.Tenant(fmt.Sprint("tenant ", p.random.IntN(2))))
		case mail, payouts:
			item.Payload.Hooked, failures = p.random.IntN(4) == 0, 0
		}
		if failures > 0 && p.Options.Break == "" {
			item.Payload.Flaky, item.Payload.Doomed = p.random.IntN(failures) == 0, p.random.IntN(10*failures) == 0
		}
		l.items = append(l.items, item)
	}
	if l.queue == parts && p.Options.Break == breakWait {
		l.items[0].Payload.Millis = 500 // A waiter is seen to be early only while a blocker still runs.
	}
	return l
}

func (p *producer) transact(l lot, rollBack bool) check.Receipt {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	receipt := check.Receipt{Order: p.next, First: l.first, Key: l.items[0].Payload.Key, Outcome: check.RolledBack}
	p.next++
	tx, err := p.pool.Begin(ctx)
	if err != nil {
		return receipt
	}
	defer func() { _ = tx.Rollback(ctx) }()
	if _, err := tx.Exec(ctx, `INSERT INTO orders VALUES ($1)`, receipt.Order); err != nil {
		return receipt
	}
	refs := make([]jobs.Ref, 1)
	switch {
	case l.count == 1:
		refs[0], err = l.queue.Enqueue(ctx, tx, l.items[0].Payload, l.items[0].Options...)
	case l.queue == parts:
		refs, err = p.fanIn(ctx, tx, l)
	default:
		refs, err = l.queue.EnqueueMany(ctx, tx, l.items)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "producer:", err)
		return receipt
	}
	for _, ref := range refs {
		receipt.IDs = append(receipt.IDs, ref.ID)
	}
	switch {
	case rollBack:
	case tx.Commit(ctx) == nil:
		receipt.Outcome = check.Committed
		if l.queue == parts {
			p.lastPart = receipt.IDs[l.count-2 : l.count-1]
		}
	default:
		receipt.Outcome = check.InDoubt
	}
	return receipt
}

// fanIn has the last job of l wait for the others, and for one of the lot before.
func (p *producer) fanIn(ctx context.Context, tx pgx.Tx, l lot) ([]jobs.Ref, error) {
	refs, err := l.queue.EnqueueMany(ctx, tx, l.items[:l.count-1])
	if err != nil {
		return nil, err
	}
	waiter := l.items[l.count-1].Payload
	waiter.After = append(jobs.IDs(refs), p.lastPart...)
	ref, err := l.queue.Enqueue(ctx, tx, waiter, jobs.After(waiter.After...))
	return append(refs, ref), err
}
