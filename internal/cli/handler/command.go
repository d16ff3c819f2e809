package handler

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/logs"
	"github.com/stintq/stint/internal/secret"
	"github.com/stintq/stint/worker"
)

// The exit codes that mean something, from sysexits.h.
const (
	exitPermanent = 65 // EX_DATAERR
	exitNotSent   = 75 // EX_TEMPFAIL
)

// killAfter is how long a program has to exit once asked to, and how long its children may keep its
// output open after it. It is less than the worker waits for an interrupted handler.
const killAfter = 750 * time.Millisecond

// stopLag is how much later than its programs the worker may hear a signal that was sent to them all.
const stopLag = 2 * time.Second

// Command runs a program for each job, with no shell.
type Command struct {
	// Args starts with the program's absolute path.
	Args []string
	Dir  string
	// Env is the program's whole environment but for the job's own variables, as NAME=value. The last of a name counts.
	Env       []string
	Guarantee Guarantee
	Secrets   *secret.Set
	Blockers  *Blockers
	// DiscardCodes are the exit codes by which the program says that the job no longer matters.
	DiscardCodes []int
	// Stopping is closed once the worker has been told to stop.
	Stopping <-chan struct{}
}

// Handler returns the handler for queue.
func (c *Command) Handler(queue string, options ...worker.Option) worker.Handler {
	return outside(queue, c.Guarantee, c.Blockers.around(func(ctx context.Context, j *job, lease string) error {
		attempt := *c
		attempt.Secrets = hiding(c.Secrets, lease)
		return attempt.Secrets.HideIn(attempt.run(ctx, j, lease))
	}), options)
}

func (c *Command) run(ctx context.Context, j *job, lease string) error {
	stdout, stderr := &head{limit: jsonb.MaxPayload + 1}, &tail{limit: maxExcerpt + excerptMargin}
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = slices.Concat(c.Env, []string{"PWD=" + c.Dir, "STINT_LEASE=" + lease}, environment(j))
	cmd.Stdin, cmd.WaitDelay = bytes.NewReader(j.Payload), killAfter

	if err := c.CheckInterpreter(); err != nil {
		return startFailure(ctx, err)
	}
	signalled, err := runInGroup(ctx, cmd, stdout, stderr)
	if cmd.Process == nil {
		return startFailure(ctx, err)
	}
	if len(stderr.kept) > 0 {
		_, _ = io.WriteString(logs.Kept(ctx), c.Secrets.Hide(string(stderr.kept))) // It cannot fail.
	}
	if err == nil {
		setResult(j, stdout.kept, c.Secrets)
		return nil
	}

	text := strings.TrimSpace(c.Secrets.Hide(string(stderr.kept)))
	if len(text) > maxExcerpt {
		text = "…" + strings.ToValidUTF8(text[len(text)-maxExcerpt:], "")
	}
	if text != "" {
		err = secret.Quoting(err.Error(), fmt.Errorf("%w: %s", err, text))
	}
	stopped := signalled && c.stopsSoon(ctx)
	if stopped {
		err = fmt.Errorf("%w, and its program was signalled too: %w", worker.ErrStopped, err)
	}
	switch code := cmd.ProcessState.ExitCode(); {
	case slices.Contains(c.DiscardCodes, code) && !stopped:
		return worker.Discard(err)
	case code == exitPermanent && !stopped:
		return worker.Permanent(err)
	case code == exitNotSent:
		return worker.NotSent(err)
	}
	return err
}

// runInGroup runs cmd, and ends whatever that has started. signalled says that it failed because it was asked to stop.
func runInGroup(ctx context.Context, cmd *exec.Cmd, stdout, stderr io.Writer) (signalled bool, err error) {
	var outputs []*output
	for _, to := range []io.Writer{stdout, stderr} {
		o, err := newOutput(to)
		if err != nil {
			return false, err
		}
		defer o.close()
		outputs = append(outputs, o)
	}
	cmd.Stdout, cmd.Stderr = outputs[0].write, outputs[1].write
	group, err := startInGroup(cmd)
	if err != nil {
		return false, err
	}
	defer group.kill()

	// Its children have killAfter from when it has been waited for, or from when they were all asked to exit.
	late, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	stop := conn.AfterEnd(ctx, killAfter, giveUp)
	defer stop()
	if err = children.wait(cmd); errors.Is(err, exec.ErrWaitDelay) { // A child has kept its input open, unread.
		err = nil
	}
	time.AfterFunc(killAfter, giveUp)
	for _, o := range outputs {
		o.await(late.Done())
	}
	return err != nil && ctx.Err() == nil && group.signalled(), err
}

// startFailure says whose fault it is that a program did not start. All that a job adds to the start
// is variables, which can only be too long.
func startFailure(ctx context.Context, err error) error {
	switch err = fmt.Errorf("start the program: %w", err); {
	case errors.Is(err, syscall.E2BIG):
		return worker.NotSent(fmt.Errorf("%w; the job's metadata goes into the environment, so keep large values in its payload", err))
	case ctx.Err() != nil:
		return worker.NotSent(err)
	}
	return worker.Unready(err)
}

// stopsSoon reports whether the worker is told to stop by the end of stopLag. A service manager or a
// shutdown signals every process, in no set order, and that is not the job's failure.
func (c *Command) stopsSoon(ctx context.Context) bool {
	select {
	case <-c.Stopping:
		return true
	case <-ctx.Done():
	case <-time.After(stopLag):
	}
	return false
}

// environment sets every variable, so that none is inherited from a job that started this worker.
func environment(j *job) []string {
	return []string{
		"STINT_JOB_ID=" + strconv.FormatInt(j.ID, 10),
		"STINT_QUEUE=" + j.Queue,
		"STINT_ATTEMPT=" + strconv.Itoa(j.Attempt),
		"STINT_MAX_ATTEMPTS=" + strconv.Itoa(j.MaxAttempts),
		"STINT_POSSIBLE_DUPLICATE=" + strconv.FormatBool(j.PossibleDuplicate),
		"STINT_OUTBOUND_KEY=" + j.OutboundKey,
		"STINT_CREATED_AT=" + j.CreatedAt.UTC().Format(time.RFC3339Nano),
		"STINT_CORRELATION_ID=" + j.CorrelationID,
		"STINT_IDEMPOTENCY_KEY=" + j.IdempotencyKey,
		"STINT_ORDERING_KEY=" + j.OrderingKey,
		"STINT_TENANT=" + j.Tenant,
		"STINT_METADATA=" + string(j.Metadata),
		"STINT_TICK=" + tickOf(j),
	}
}
