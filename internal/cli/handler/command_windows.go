package handler

import (
	"os/exec"
	"syscall"
)

// A group is only its program: Windows has no signal for a group.
type group struct{}

// startInGroup starts cmd out of the reach of the console's Ctrl-C, which asks the worker for a
// graceful stop. When cmd's context ends only the program itself is killed.
func startInGroup(cmd *exec.Cmd) (*group, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
	return &group{}, children.start(cmd)
}

func (*group) signalled() bool { return false }

func (*group) kill() {}

// takeRest does nothing: a pipe of Windows cannot be read without waiting.
func (*output) takeRest() {}
