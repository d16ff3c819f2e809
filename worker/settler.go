package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/secret"
	"github.com/stintq/stint/jobs"
)

const (
	// One statement records at most so many successes, failures, or bytes of results.
	maxAcknowledged = 4000
	maxSettled      = 500
	maxResultsBytes = 2 << 20

	// While more outcomes are sure to follow, a small batch waits this long for them, and again
	// up to maxLinger unless something is waiting for it.
	settleLinger = 2 * time.Millisecond
	maxLinger    = 20 * time.Millisecond

	// When to ask again about a row that was found locked, and one that stayed so for a while.
	busyRetry   = 20 * time.Millisecond
	lockedRetry = 500 * time.Millisecond

	// An outcome that the database rejects is tried rejectedTries times, rejectedRetry apart. Then a
	// success becomes a dead letter, and anything else is tried every stuckRetry under its lease.
	rejectedTries = 3
	rejectedRetry = 100 * time.Millisecond
	stuckRetry    = 2 * time.Second

	maxErrorBytes = 8 << 10
)

// The settler records, in bulk, every outcome that did not commit with its handler's
// transaction. It keeps trying for as long as the worker runs.
type settler struct {
	*run
	// A second loop wakes only for a backlog, to use the time that the first waits for the disk.
	wake, overflow signal
	// pressed says that pending has an outcome that should not linger.
	pressed atomic.Bool

	mu      sync.Mutex
	pending []ending
	taken   int // from pending, and not yet recorded
}

func (s *settler) add(endings ...ending) {
	s.mu.Lock()
	first := len(s.pending) == 0
	s.pending = append(s.pending, endings...)
	behind := s.taken > 0 && len(s.pending) >= maxAcknowledged/4
	s.mu.Unlock()
	if first {
		s.wake.send()
	} else if behind {
		s.overflow.send()
	}
}

func (s *settler) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.taken == 0 && len(s.pending) == 0
}

func (s *settler) loop(wake signal) {
	c := &caller{run: s.run, doing: "record outcomes"}
	var batch, failures []ending
	for sleep(s.alive, time.Hour, wake) {
		for until := time.Now().Add(maxLinger); s.slots.expectsMore(); {
			if !sleep(s.alive, settleLinger, nil) || s.pressed.Load() || time.Now().After(until) {
				break
			}
		}
		s.mu.Lock()
		batch, s.pending = s.pending, batch[:0]
		s.taken += len(batch)
		s.pressed.Store(false)
		s.mu.Unlock()

		// Failures go first: a late success must find its job already given up on.
		failures = failures[:0]
		successes := slices.DeleteFunc(batch, func(e ending) bool {
			if e.cause != "" {
				e.verdict = e.decide()
				failures = append(failures, e)
			}
			return e.cause != ""
		})
		for chunk := range slices.Chunk(failures, maxSettled) {
			s.settle(c, chunk)
		}
		s.acknowledgeAll(c, successes)
		clear(batch)
		clear(failures)

		s.count(-len(batch))
	}
}

func (s *settler) count(taken int) {
	s.mu.Lock()
	s.taken += taken
	s.mu.Unlock()
	s.slots.changed.send()
}

// postpone puts off an outcome that cannot be recorded yet, so that it holds up no other.
func (s *settler) postpone(e ending, d time.Duration) {
	s.count(1)
	time.AfterFunc(d, func() {
		s.add(e)
		s.count(-1)
	})
}

// record calls store until it succeeds, and reports whether it did. If one of the endings may be what
// fails it, by a row that is locked or rejected, their halves go to again until that one is found and set aside.
func (s *settler) record(c *caller, endings []ending, again func(*caller, []ending), store func(context.Context) error) bool {
	var obstacle error
	done := c.insist(s.alive, func(ctx context.Context) error {
		err := store(ctx)
		if sqlState(err) == stateLockTimeout || rejectsData(err) {
			obstacle = err
			return nil
		}
		return err
	})
	switch half := len(endings) / 2; {
	case obstacle == nil:
		return done
	case half > 0:
		again(c, endings[:half])
		again(c, endings[half:])
	case rejectsData(obstacle):
		s.setAside(endings[0], obstacle)
	default:
		s.postpone(endings[0], lockedRetry) // perhaps by a producer's open transaction
	}
	return false
}

// setAside deals with an outcome that the database has rejected on its own, as it does one whose id a
// finished job has too. A success must not wait in memory, where a restart would have it sent again.
func (s *settler) setAside(e ending, err error) {
	wait := rejectedRetry
	switch e.rejections++; {
	case e.rejections < rejectedTries:
	case e.cause == "":
		e.failure, e.rejections = failure{causeUnrecorded, fmt.Errorf("record the success: %w", err)}, 0
	default:
		wait = stuckRetry
		s.faultLog.Error().EmbedObject((*jobFields)(&e.info)).Str("error", secret.Loggable(err, e.info.Payload)).
			Msg(`cannot record a job's outcome; keeping its lease and retrying; run "stint doctor"`)
	}
	s.postpone(e, wait)
}

func (s *slots) expectsMore() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.buffered > 0 && s.ended < maxAcknowledged/4
}

func (e ending) decide() verdict {
	used := tally{attempt: e.info.Attempt, maxAttempts: e.info.MaxAttempts, crashes: e.crashes}
	return decide(e.queue.guarantee, e.failure, used, e.queue.backoff(e.info.Attempt)).spread(time.Since(e.info.CreatedAt))
}

func (s *settler) acknowledgeAll(c *caller, successes []ending) {
	slices.SortFunc(successes, func(a, b ending) int { return cmp.Compare(a.info.ID, b.info.ID) })
	for len(successes) > 0 {
		// Two attempts at one job cannot share a statement.
		n, size := 1, len(successes[0].result)
		for n < min(len(successes), maxAcknowledged) && size < maxResultsBytes && successes[n].info.ID != successes[n-1].info.ID {
			size += len(successes[n].result)
			n++
		}
		s.acknowledge(c, successes[:n])
		clear(successes[:n]) // Their results no longer count against the bound, so they must not stay in memory.
		successes = successes[n:]
	}
}

func (s *settler) acknowledge(c *caller, endings []ending) {
	var lost []int64
	if !s.record(c, endings, s.acknowledge, func(ctx context.Context) (err error) {
		lost, err = s.queries.AcknowledgeMany(ctx, s.acknowledgeParams(endings, time.Now()))
		return err
	}) {
		return
	}
	slices.Sort(lost)
	done := make([]*attempt, 0, len(endings))
	for _, e := range endings {
		if _, isLost := slices.BinarySearch(lost, e.info.ID); isLost {
			s.succeedLate(c, e)
		} else {
			s.reportEnd(e, EventSucceeded)
			done = append(done, e.attempt)
		}
	}
	s.slots.letGo(done...)
}

// acknowledgeParams needs endings in order of id, and the time when their transaction begins.
func (r *run) acknowledgeParams(endings []ending, began time.Time) db.AcknowledgeManyParams {
	n := len(endings)
	p := db.AcknowledgeManyParams{Ids: make([]int64, n), Tokens: make([]int64, n), AgesUs: make([]int64, n), Worker: r.name}
	var results []byte
	for i, e := range endings {
		p.Ids[i], p.Tokens[i], p.AgesUs[i] = e.info.ID, e.token, began.Sub(e.startedAt).Microseconds()
		if e.result != "" {
			results = strconv.AppendInt(append(results, `,"`...), e.info.ID, 10)
			results = append(append(results, `":`...), e.result...)
		}
	}
	if results != nil {
		p.Results = "{" + string(results[1:]) + "}"
	}
	return p
}

func (s *settler) succeedLate(c *caller, e ending) {
	var answer string
	if s.record(c, []ending{e}, nil, func(ctx context.Context) (err error) {
		answer, err = s.queries.SucceedLate(ctx, db.SucceedLateParams{ID: e.info.ID, Token: e.token, Worker: s.name, Result: e.result})
		return err
	}) {
		s.reportLate(e, answer)
		s.slots.letGo(e.attempt)
	}
}

// settle records failures.
func (s *settler) settle(c *caller, endings []ending) {
	var answers []string
	if !s.record(c, endings, s.settle, func(ctx context.Context) error {
		verdicts := make([]map[string]any, len(endings))
		for i, e := range endings {
			verdicts[i] = e.toJSON()
		}
		text, err := json.Marshal(verdicts)
		if err == nil {
			answers, err = s.queries.Settle(ctx, db.SettleParams{Verdicts: string(text), Worker: s.name})
		}
		return err
	}) {
		return
	}

	for i, e := range endings {
		switch answer := answers[i]; {
		case answer == "busy":
			s.postpone(e, busyRetry)
			continue
		case answer == "lost" && e.cause == causeUnrecorded:
			s.succeedLate(c, e)
			continue
		case answer == "dead" && e.throttled:
			e.reason = jobs.ReasonExhausted
		case answer == "waiting" && e.delayed:
			s.news.dueAt(time.Now().Add(e.delay))
		case answer == "waiting":
			s.news.sweep()
		}
		s.reportSettled(e, answers[i])
		s.slots.letGo(e.attempt)
	}
}

// toJSON is the ending as stint._settle takes it.
func (e ending) toJSON() map[string]any {
	v := map[string]any{"id": e.info.ID, "token": e.token, "may_have_sent": e.mayHaveSent}
	if e.charge != "" {
		v["charge"], v["kind"] = e.charge, e.cause
	} else if e.throttled {
		v["kind"] = "throttled"
	}
	if v["kind"] != nil {
		v["error"], v["age_us"] = storable(e.err.Error()), time.Since(e.startedAt).Microseconds()
	}
	if e.reason != "" {
		v["reason"] = e.reason
	}
	if e.delayed {
		v["delay_us"] = e.delay.Microseconds()
	}
	if e.result != "" {
		v["result"] = json.RawMessage(e.result)
	}
	return v
}

// storable is text as Postgres can hold it: valid UTF-8 with no NUL, and not too long.
func storable(text string) string {
	text = text[:min(len(text), maxErrorBytes+utf8.UTFMax)]
	text = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
	if len(text) <= maxErrorBytes {
		return text
	}
	cut := maxErrorBytes
	for !utf8.RuneStart(text[cut]) {
		cut--
	}
	return text[:cut]
}
