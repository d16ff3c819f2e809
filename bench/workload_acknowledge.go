package main

import (
	"bufio"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/stintq/stint/internal/cli/handler"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

func init() {
	w := workload{
		name: "acknowledge", title: "The Node service of examples/ledger, with and without stint.acknowledge", order: 96,
		targets: []target{faster("acknowledge/stint/transactional", 0.7, "acknowledge/stint/at-least-once")},
	}
	for _, g := range []handler.Guarantee{"at-least-once", "transactional"} {
		w.cases = append(w.cases, benchCase{system: stint, variant: string(g), run: func(t *trial) error { return postToLedger(t, g) }})
		stintHandlers[string(g)] = func(q jobs.Queue[payload], s spec, mark func(int)) worker.Handler {
			endpoint, err := url.Parse(s.Endpoint)
			if err != nil {
				fatal(err)
			}
			return (&handler.HTTP{URL: endpoint, Guarantee: g}).Handler(q.Name(), marking(mark))
		}
	}
	register(w)
}

func postToLedger(t *trial, g handler.Guarantee) error {
	b := backlog{jobs: t.size(15_000), options: `jsonb_build_object('payload', jsonb_build_object('n', n, 'account', 'a', 'cents', n))`}
	if err := t.prepare(b); err != nil {
		return err
	}
	if _, err := t.db.Exec(t.ctx, `CREATE TABLE ledger (account text NOT NULL, cents bigint NOT NULL)`); err != nil {
		return err
	}
	source, err := os.ReadFile("../examples/ledger/server.cjs")
	if err != nil {
		return err
	}
	if !g.Fenced() {
		source = regexp.MustCompile(`.*stint.acknowledge.*`).ReplaceAll(source, nil)
	}
	node, err := installNode(t.ctx)
	if err != nil {
		return err
	}
	service := exec.CommandContext(t.ctx, node, "--input-type=commonjs", "--eval", string(source))
	service.Dir, service.Stderr, service.Env = "node", os.Stderr, append(os.Environ(), "DATABASE_URL="+t.url, "PORT=0")
	out, err := service.StdoutPipe()
	if err == nil {
		err = service.Start()
	}
	if err != nil {
		return err
	}
	defer func() { _, _ = service.Process.Kill(), service.Wait() }()
	address, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		return fmt.Errorf("start the service: %w", err)
	}
	s := spec{Handler: string(g), Endpoint: strings.TrimSpace(address), settings: settings{Concurrency: httpConcurrency}}
	if err := t.runDrain(s, 0); err != nil {
		return err
	}
	return t.checkRows("SELECT cents FROM ledger", b.jobs, 0)
}
