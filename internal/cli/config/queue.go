package config

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// A Kind is one of the types of package handler.
type Kind interface {
	Handler(queue string, options ...worker.Option) worker.Handler
}

// A Queue is one entry of "queues".
type Queue struct {
	Name string
	// Kind is nil for a queue that has only settings, and is worked elsewhere. Line is where it is given.
	Kind Kind
	Line int
	// Settings is nil if the file gives none.
	Settings *jobs.Changes

	// Tenants has the settings of single tenants, in the file's order.
	Tenants []Tenant

	options     []worker.Option
	concurrency int
	kindKey     string
}

func readQueue(v value) Queue {
	q := Queue{Name: v.keyAsName()}
	v.queue = q.Name
	defer func() { v.queue = "" }()
	keys := handlerKeys{}
	known := q.settingFields()
	for key := range handlersOf {
		known[key] = func(v value) { keys[key] = v }
	}
	// A misspelled key would also be reported as missing.
	understood := v.fields(known)

	kind := ""
	for _, key := range kinds {
		if given := keys[key]; given.given() && kind != "" {
			given.fail("a queue has one handler, and this one has %q too", kind)
			return q
		} else if given.given() {
			kind, q.Line = key, given.line
		}
	}
	if kind == "" {
		if understood && (len(keys) > 0 || q.Settings == nil && q.Tenants == nil) {
			v.fail(`it has no handler; give it "sql", "http" or "command"`)
		}
		return q
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if only := handlersOf[key]; !slices.Contains(only, kind) {
			keys[key].fail("it goes with %q, and this queue's handler is %q", only[0], kind)
		}
	}
	if kind != "sql" && understood && !keys["guarantee"].given() {
		v.fail(missingGuarantee, kind)
	}
	q.Kind, q.kindKey = keys.read(kind), kind
	q.readOptions(keys)
	return q
}

func (q *Queue) readOptions(keys handlerKeys) {
	if v := keys["max_attempts"]; v.given() {
		q.options = append(q.options, worker.MaxAttempts(v.count(maxCount)))
	}
	if v := keys["timeout"]; v.given() {
		q.options = append(q.options, worker.Timeout(v.duration(time.Millisecond)))
	}
	if v := keys["concurrency"]; v.given() {
		q.concurrency = v.count(maxCount)
		if keys["sql"].given() {
			q.options = append(q.options, worker.Reserve(q.concurrency))
		} else {
			q.options = append(q.options, worker.Concurrency(q.concurrency))
		}
	}
	if v := keys["backoff"]; v.given() {
		q.options = append(q.options, readBackoff(v))
	}
	if v := keys["rank"]; v.given() {
		rank, err := strconv.Atoi(v.word())
		if err != nil {
			v.fail("want a whole number, such as -1 for a queue that goes first, not %.40q", v.node.Value)
		}
		q.options = append(q.options, worker.Rank(rank))
	}
	if v := keys["isolation"]; v.given() {
		level := v.choice("read-committed", "repeatable-read", "serializable")
		q.options = append(q.options, worker.Isolation(pgx.TxIsoLevel(strings.ReplaceAll(level, "-", " "))))
	}
	if v := keys["in_order"]; v.given() && v.boolean() {
		if q.options = append(q.options, worker.InOrder()); !keys["batch"].given() {
			v.fail(`it lets a batch have several jobs of one ordering key, so it needs "batch"`)
		}
	}
	if v := keys["keep_logs"]; v.given() && v.boolean() {
		q.options = append(q.options, worker.KeepLogs())
	}
	if v := keys["schema"]; v.given() {
		q.options = append(q.options, worker.Validate(readSchema(v)))
	}
}

// readBackoff moves the end that is left out, if its default would be on the wrong side of the other.
func readBackoff(v value) worker.Option {
	var base, limit time.Duration
	v.fields(fields{
		"base": func(v value) { base = v.duration(time.Millisecond) },
		"cap":  func(v value) { limit = v.duration(time.Millisecond) },
	})
	if limit == 0 {
		limit = max(job.DefaultQueue.BackoffCap, base)
	}
	if base == 0 {
		base = min(job.DefaultQueue.BackoffBase, limit)
	}
	if limit < base {
		v.fail("its cap is less than its base")
	}
	return worker.Backoff(base, limit)
}
