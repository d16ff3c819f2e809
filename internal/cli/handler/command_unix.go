//go:build unix

package handler

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// watchScript leads a job's process group, and kills it when its input closes. Only the worker holds
// the other end, so that happens however the worker ends, even by SIGKILL. Its first line says that a
// signal to the group will no longer end it, and a second that it was sent one that asks for a stop.
const watchScript = `trap '' QUIT USR1 USR2 PIPE; trap 'signalled=1 interrupted=1' HUP INT TERM; echo
until interrupted=; read -r line; [ -z "$interrupted" ]; do :; done
[ -z "$signalled" ] || echo; kill -s KILL 0`

// A group is the process group of one job's program.
type group struct {
	program, watcher *exec.Cmd
	input            io.Closer // the watcher's
	output           *os.File
}

// startInGroup starts cmd in a process group that cannot outlive this process. When cmd's context ends
// the group gets SIGTERM. The caller waits for cmd with children.wait, and then calls kill.
func startInGroup(cmd *exec.Cmd) (*group, error) {
	// The watcher comes first, so the program never runs unwatched. And until the watcher has been
	// waited for, no other group can get its id.
	g := &group{program: cmd}
	if err := g.startWatcher(); err != nil {
		return nil, fmt.Errorf("watch its process group: %w", err)
	}
	id := g.watcher.Process.Pid
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: id}
	cmd.Cancel = func() error { return syscall.Kill(-id, syscall.SIGTERM) }
	if err := children.start(cmd); err != nil {
		g.kill()
		return nil, err
	}
	return g, nil
}

func (g *group) startWatcher() error {
	output, stdout, err := os.Pipe()
	if err != nil {
		return err
	}
	g.watcher = exec.Command("/bin/sh", "-c", watchScript, "stint-job-watcher")
	g.watcher.Env, g.watcher.Stdout, g.output = []string{}, stdout, output
	g.watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if g.input, err = g.watcher.StdinPipe(); err == nil {
		err = children.start(g.watcher)
	}
	_ = stdout.Close()
	if err != nil {
		_ = output.Close()
		return err
	}
	if err = g.readLine(); err != nil {
		g.kill()
	}
	return err
}

func (g *group) readLine() error {
	_, err := g.output.Read(make([]byte, 1))
	return err
}

// signalled reports whether the program, which has exited, was asked to by a signal. One that catches
// the signal can exit with any code, so the watcher is a witness too: what signals every process reaches it.
func (g *group) signalled() bool {
	if state := g.program.ProcessState; state != nil {
		status := state.Sys().(syscall.WaitStatus)
		for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM} {
			// A shell or a JVM exits with 128 plus the signal's number.
			if status.Signal() == signal || status.ExitStatus() == 128+int(signal) {
				return true
			}
		}
	}
	_ = g.input.Close()
	_ = g.output.SetReadDeadline(time.Now().Add(killAfter)) // The watcher may have been sent SIGSTOP.
	return g.readLine() == nil
}

func (g *group) kill() {
	_ = syscall.Kill(-g.watcher.Process.Pid, syscall.SIGKILL)
	_ = children.wait(g.watcher)
	_ = g.output.Close()
}

// takeRest ends the copying, and makes one last read, which does not wait and is as large as a pipe can be.
func (o *output) takeRest() {
	raw, err := o.read.SyscallConn()
	if err != nil || o.read.SetReadDeadline(time.Now()) != nil {
		return
	}
	if <-o.ended; !o.cut {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		rest := make([]byte, 1<<20)
		n, _ := syscall.Read(int(fd), rest) // It fails if the pipe is empty.
		_, _ = o.to.Write(rest[:max(n, 0)])
	})
}
