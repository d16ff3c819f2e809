package worker

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/engine/execute"
	"github.com/stintq/stint/internal/engine/job"
)

// An Option changes how one handler's jobs are run. [New] reports a bad value.
type Option func(*policy) error

// policy keeps the fields that options set out of the API.
type policy struct{ handler execute.Handler }

// MaxAttempts is how many failures make a job a dead letter, unless it was enqueued
// with a limit of its own. The default is 10, which takes about 40 minutes.
func MaxAttempts(n int) Option {
	return func(p *policy) error {
		if n < 1 {
			return fmt.Errorf("MaxAttempts is %d; give at least 1", n)
		}
		p.handler.MaxAttempts = n
		return nil
	}
}

// Backoff is the wait after a first failure, which doubles with each further one up
// to limit. Each wait is moved by up to 25 % at random, but never past limit. The
// default is 5 seconds doubling to an hour.
func Backoff(base, limit time.Duration) Option {
	return func(p *policy) error {
		if base <= 0 || limit < base {
			return fmt.Errorf("Backoff is %v up to %v; give a positive base, and a limit that is no less", base, limit)
		}
		p.handler.BackoffBase, p.handler.BackoffCap = base, limit
		return nil
	}
}

// Timeout is how long one call of the handler may take. Then its context ends, its
// transaction is rolled back, and the attempt has failed. The default is 5 minutes.
func Timeout(d time.Duration) Option {
	return func(p *policy) error {
		if d <= 0 {
			return fmt.Errorf("Timeout is %v; give a positive duration", d)
		}
		p.handler.Timeout = d
		return nil
	}
}

// Concurrency is the most calls of this handler that one worker runs at once. By
// default it may fill every slot. For a limit across workers, set the queue's max_running.
func Concurrency(n int) Option {
	return func(p *policy) error {
		if n < 1 {
			return fmt.Errorf("Concurrency is %d; give at least 1", n)
		}
		p.handler.Concurrency = n
		return nil
	}
}

// Validate has check see each payload before it is decoded, for rules that are not part
// of the payload's type, such as a JSON Schema. If it returns an error the job becomes a
// dead letter, undecodable, and the rest of its batch goes on. Nil checks nothing.
func Validate(check func(payload json.RawMessage) error) Option {
	return func(p *policy) error {
		p.handler.Validate = check
		return nil
	}
}

// Reserve keeps n of the pool's connections for this transactional handler, however slow the others
// are. The handlers that reserve none share the rest, and at least one. It sets [Concurrency] to n.
func Reserve(n int) Option {
	return func(p *policy) error {
		if n < 1 {
			return fmt.Errorf("Reserve is %d; give at least 1", n)
		}
		p.handler.Concurrency, p.handler.Reserved = n, n
		return nil
	}
}

// Rank decides which queue gets a slot that several want: the one with the lowest rank. The default is 0,
// and equals share evenly. A queue that always has jobs keeps those of a higher rank waiting, unless its
// [Concurrency] leaves them slots.
func Rank(n int) Option {
	return func(p *policy) error {
		p.handler.Rank = n
		return nil
	}
}

// Isolation runs a transactional handler at [pgx.RepeatableRead] or [pgx.Serializable]. After a
// serialization failure or a deadlock the handler is called again at once, up to 8 times in one attempt.
//
// Such a transaction keeps its job's row locked, so the job of a frozen worker goes on only after its [Timeout].
func Isolation(level pgx.TxIsoLevel) Option {
	levels := map[pgx.TxIsoLevel]sql.IsolationLevel{
		pgx.ReadCommitted: sql.LevelDefault, pgx.RepeatableRead: sql.LevelRepeatableRead, pgx.Serializable: sql.LevelSerializable,
	}
	return func(p *policy) error {
		isolation, known := levels[level]
		switch {
		case !known:
			return fmt.Errorf("Isolation is %q; give pgx.ReadCommitted, pgx.RepeatableRead or pgx.Serializable", level)
		case !p.handler.OwnsTx:
			return errors.New("Isolation is for a transactional handler, and this one has no transaction")
		}
		p.handler.Isolation = isolation
		return nil
	}
}

// Strict makes a payload with a field that its type lacks a dead letter, undecodable. By default the field is
// ignored, so that producers can be deployed first. A type's own UnmarshalJSON decides for itself.
func Strict() Option {
	return func(p *policy) error {
		p.handler.Strict = true
		return nil
	}
}

// KeepLogs stores what the handler logs, from the info level up, with its attempt: the last 64 KiB of each of
// the last 20. "stint show" and the dashboard show it. The lines still go to the worker's log.
func KeepLogs() Option {
	return func(p *policy) error {
		p.handler.KeepLogs = true
		return nil
	}
}

var errTogether = errors.New("Together is for a Transactional handler; leave it out")

// Together has a [Transactional] handler called for up to n jobs in one transaction, which saves a commit for
// each. They are split on a failure, as for [TransactionalBatch].
//
// The jobs then share what a transaction has: now(), SET LOCAL, the [Timeout], and locks, which are held until
// the last has run. Jobs that lock the same rows in another order may deadlock, and are then split too.
func Together(n int) Option {
	return func(p *policy) error {
		switch {
		case n < 1 || n > job.MaxBatchSize:
			return fmt.Errorf("Together is %d; give 1 to %d", n, job.MaxBatchSize)
		case !p.handler.OwnsTx:
			return errTogether
		}
		p.handler.BatchSize = n
		return nil
	}
}

// InOrder lets one transaction of [TransactionalBatch] or [Together] have several jobs of one ordering key,
// in their order. The handler must apply them in that order. When one fails, none after it commits. By default
// a batch has at most one job of a key, and so it does on a queue with limits.
func InOrder() Option {
	return func(p *policy) error {
		if p.handler.InOrder = true; !p.handler.OwnsTx {
			return errors.New("InOrder is for a transactional handler, and this one has no transaction")
		}
		return nil
	}
}
