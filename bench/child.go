package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
)

// child is the harness's end of a worker or producer process.
type child struct {
	name string
	cmd  *exec.Cmd
	in   io.WriteCloser
	out  *json.Decoder
}

// startChild returns once the process is ready for requests. It is killed when ctx ends.
func startChild(ctx context.Context, node string, sys *system, s spec) (*child, error) {
	specJSON, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	program, args := node, []string{"node/child.js"}
	if sys.open != nil {
		args = nil
		if program, err = os.Executable(); err != nil {
			return nil, err
		}
		program = cmp.Or(sys.program, program)
	}
	c := &child{name: sys.name, cmd: exec.CommandContext(ctx, program, args...)}
	c.cmd.Env = append(os.Environ(), "NODE_ENV=production", specVariable+"="+string(specJSON))
	c.cmd.Stderr = os.Stderr
	if c.in, err = c.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.out = json.NewDecoder(out)
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	if _, err := c.ask(request{Op: opCount}); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *child) ask(req request) (reply, error) {
	var rep reply
	err := json.NewEncoder(c.in).Encode(req)
	if err == nil {
		err = c.out.Decode(&rep)
	}
	if err != nil {
		return rep, fmt.Errorf("the %s process did not answer %q: %w", c.name, req.Op, err)
	}
	return rep, nil
}

// close ends the process. Its exit status says nothing that ask has not reported.
func (c *child) close() {
	_ = c.in.Close()
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
}

// peakMegabytes is the most memory the process has had resident, or 0 where there is no /proc.
// The exit status's figure will not do: Linux starts it at the parent's.
func (c *child) peakMegabytes() float64 {
	var kibibytes float64
	_, _ = fmt.Sscan(procField(fmt.Sprintf("/proc/%d/status", c.cmd.Process.Pid), "VmHWM"), &kibibytes)
	return kibibytes * 1024 / 1e6
}

// procField finds a "name: value" line in a file, and returns "" if it cannot.
func procField(path, name string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if key, value, ok := strings.Cut(line, ":"); ok && strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// crew is the worker processes of one trial.
type crew []*child

// ask sends op to each process, and returns their replies and the sum of their counts.
func (w crew) ask(op string) (replies []reply, count int, err error) {
	for _, c := range w {
		rep, err := c.ask(request{Op: op})
		if err != nil {
			return nil, 0, err
		}
		replies = append(replies, rep)
		count += rep.Count
	}
	return replies, count, nil
}
