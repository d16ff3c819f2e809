package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// roleVariable holds the role, in JSON, of a process that the harness started.
const roleVariable = "STINT_CHAOS_ROLE"

// A role tells a process what to be.
type role struct {
	Kind     string // worker, producer, probe or migrator
	Index    int
	Database string
	Provider string
	Options  options
}

// playRole does not return in a process that the harness started.
func playRole() {
	text := os.Getenv(roleVariable)
	if text == "" {
		return
	}
	ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // It closes when the harness ends, however it ends.
		os.Exit(1)
	}()
	var r role
	err := json.Unmarshal([]byte(text), &r)
	if err == nil {
		err = map[string]func(context.Context, role) error{"worker": work, "producer": produce, "probe": probe}[r.Kind](ctx, r)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, r.Kind+":", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// A process is a worker or a producer.
type process struct {
	*os.Process
	log  *logPipe
	done chan struct{}
	err  error // set before done is closed
}

// spawn starts a process, and passes each line of JSON that it prints to hear.
func spawn[T any](program string, r role, log io.Writer, hear func(T)) (*process, error) {
	text, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	pipe, err := newLogPipe(log)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program)
	cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"="+string(text)), pipe.File
	// In a group of its own, a frozen process gets SIGHUP if the harness dies.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{Process: cmd.Process, log: pipe, done: make(chan struct{})}
	go func() {
		for lines := json.NewDecoder(stdout); ; {
			var line T
			if lines.Decode(&line) != nil {
				break
			}
			hear(line)
		}
		p.err = cmd.Wait()
		_ = pipe.Close()
		close(p.done)
	}()
	return p, nil
}

// end signals the process and waits for it, or for ctx.
func (p *process) end(ctx context.Context, sig syscall.Signal) error {
	_ = p.Signal(sig) // It fails only if the process has ended.
	select {
	case <-p.done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("process %d is still running after %v: %w", p.Pid, sig, ctx.Err())
	}
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}
