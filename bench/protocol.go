package main

// Every worker and producer is a child process. It finds a spec in specVariable, then answers
// each request on its standard input with one reply, a line of JSON each. A child that fails says
// why on standard error and exits.

// specVariable is in the environment, and not an argument, because the spec holds a password.
const specVariable = "STINT_BENCH_SPEC"

// settings are the knobs of a worker or a producer. Zero leaves a system's own default.
type settings struct {
	Concurrency int `json:"concurrency"` // handlers at once, or producing connections
	Pool        int `json:"pool"`        // connections
	Batch       int `json:"batch"`       // jobs in a fetch, a batch handler's call or a producer's transaction
	Processes   int `json:"processes"`   // worker processes, each with these settings
}

// spec is all that a child needs to know.
type spec struct {
	settings
	Driver  string   `json:"driver"`
	URL     string   `json:"url"`
	Queues  []string `json:"queues"` // a worker serves them all; a producer fills the first
	Handler string   `json:"handler"`
	Keyed   bool     `json:"keyed"`   // each enqueue has an idempotency key
	Prompt  bool     `json:"prompt"`  // wake the worker for each job, even where that slows producers
	Timed   int      `json:"timed"`   // record the times of the jobs numbered below this
	Profile string   `json:"profile"` // where a Go worker writes its CPU profile

	InOrder  bool   `json:"in_order"` // stint's batch handler takes runs of one ordering key
	Endpoint string `json:"endpoint"` // where the http handler posts
}

// The handlers that more than one system has.
const (
	handlerNoop  = "noop"  // does nothing
	handlerTx    = "tx"    // inserts a row into effects in the transaction that acknowledges
	handlerBatch = "batch" // the same, with one statement and one transaction for many jobs
)

const (
	opMigrate = "migrate" // install the schema
	opWork    = "work"    // start the worker
	opProduce = "produce" // start enqueueing jobs 0, 1, 2, … up to Limit
	opGraph   = "graph"   // pg-boss only: enqueue Jobs[0] chains of Jobs[1] jobs, and with Jobs[2] one that waits for all
	opCount   = "count"   // only reply, after raising a producer's Limit
	opHold    = "hold"    // enqueue each of Jobs in a transaction of its own, and leave it open
	opCommit  = "commit"  // commit the held Jobs, all at once
	opStop    = "stop"    // stop gracefully, and reply with Seen and Times
)

type request struct {
	Op    string `json:"op"`
	Limit int    `json:"limit"`
	Jobs  []int  `json:"jobs"`
}

type reply struct {
	Count int           `json:"count"`           // handler calls, or jobs committed
	Seen  bitmap        `json:"seen,omitempty"`  // which jobs were handled
	Times map[int]int64 `json:"times,omitempty"` // Unix microseconds: the handler began, or COMMIT was sent
}

// payload is every job's payload.
type payload struct {
	N int `json:"n"`
}
