package main

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/stintq/stint/internal/cli/handler"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

const handlerSQL = "sql"

func init() {
	stintHandlers[handlerSQL] = func(q jobs.Queue[payload], _ spec, mark func(int)) worker.Handler {
		statement, err := handler.ParseStatement(`INSERT INTO effects VALUES (($1->>'n')::bigint)`)
		if err != nil {
			fatal(err)
		}
		return (&handler.SQL{Statement: statement}).Handler(q.Name(), marking(mark))
	}
	register(workload{
		name:  "sql",
		title: "The same INSERT from the sql handler of stint work",
		order: 85,
		cases: []benchCase{
			{system: stint, variant: "Go", run: transactional("auto")},
			{system: stint, variant: "sql", run: sqlHandler},
		},
		targets: []target{faster("sql/stint/sql", 1, "sql/stint/Go")},
	})
}

func sqlHandler(t *trial) error {
	total := t.size(20_000)
	if err := t.drain(backlog{jobs: total, keyed: true}, spec{Handler: handlerSQL, settings: stint.tuned[handlerTx]}, 0); err != nil {
		return err
	}
	return t.checkRows("SELECT n FROM effects", total, 0)
}

// marking calls mark for a handler that has no Go function to call it from. It does not decode the
// payload, since that handler does not.
func marking(mark func(int)) worker.Option {
	return worker.Validate(func(text json.RawMessage) error {
		first, _, _ := bytes.Cut(text, []byte(",")) // jsonb puts the shortest key first.
		n, err := strconv.Atoi(string(bytes.Trim(first, `{"n: }`)))
		mark(n)
		return err
	})
}
