package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/worker"
)

// workerConnections is the size of each worker's pool. It runs one handler fewer at once.
const workerConnections = 9

// assignment goes to a worker on its standard input, where no other user can read the password.
type assignment struct {
	Name     string
	Server   string
	Database string
}

// Work is the main function of a worker process. It runs payments and bookings until stdin closes, which it does however the demo ends.
func Work(stdin io.Reader) error {
	var a assignment
	if err := json.NewDecoder(stdin).Decode(&a); err != nil {
		return fmt.Errorf(`only "stint demo" can start this worker: %w`, err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, stdin) // An error also means that the demo has gone.
		cancel()
	}()

	server, err := pgxpool.ParseConfig(a.Server)
	if err != nil {
		return err
	}
	server.ConnConfig.RuntimeParams["application_name"] = a.Name
	pool, err := connect(ctx, server, a.Database, workerConnections)
	if err != nil {
		return err
	}
	defer pool.Close()
	w, err := worker.New(pool, worker.Config{Logger: new(zerolog.Nop())}, append(bookingHandlers(), paymentHandler())...)
	if err != nil {
		return err
	}
	return w.Run(ctx)
}

// process is a worker, as the demo sees it.
type process struct {
	name   string
	cmd    *exec.Cmd
	stderr strings.Builder
	done   chan struct{}
	killed bool
}

func startProcess(cmd *exec.Cmd, a assignment) (*process, error) {
	p := &process{name: a.Name, cmd: cmd, done: make(chan struct{})}
	cmd.Stderr = &p.stderr
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", a.Name, err)
	}
	go func() {
		_ = cmd.Wait() // failure tells how it ended.
		close(p.done)
	}()
	_ = json.NewEncoder(stdin).Encode(a) // This fails only if it has exited, which failure tells too.
	return p, nil
}

// kill sends SIGKILL, and returns once the process is gone.
func (p *process) kill() {
	p.killed = true
	_ = p.cmd.Process.Kill() // It may have exited already.
	<-p.done
}

// failure is nil unless the process has ended by itself.
func (p *process) failure() error {
	select {
	case <-p.done:
		if !p.killed {
			return fmt.Errorf("%s ended by itself (%v)\n%s", p.name, p.cmd.ProcessState, p.stderr.String())
		}
	default:
	}
	return nil
}
