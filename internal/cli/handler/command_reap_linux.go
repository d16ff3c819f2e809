package handler

import (
	"os"
	"os/signal"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ReapOrphans does an init's duty, until stop is called, if this process is process 1 or a subreaper.
// Whatever a program leaves behind then becomes its child, and stays a zombie until it is waited for.
// That includes any child that another package starts.
func ReapOrphans() (stop func()) {
	var subreaper int32
	_, _, _ = unix.Syscall(unix.SYS_PRCTL, unix.PR_GET_CHILD_SUBREAPER, uintptr(unsafe.Pointer(&subreaper)), 0)
	if os.Getpid() != 1 && subreaper == 0 {
		return func() {}
	}
	exited, done := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(exited, unix.SIGCHLD)
	var reaping sync.WaitGroup
	reaping.Go(func() {
		for {
			for children.reapOrphan() {
			}
			select {
			case <-exited:
			case <-children.waited:
			case <-done:
				return
			}
		}
	})
	return func() {
		signal.Stop(exited)
		close(done)
		reaping.Wait()
	}
}

// childInfo is the start of a siginfo_t that describes a child. unix.Siginfo does not name the id.
type childInfo struct {
	_   [3]int32
	_   [0]uintptr // What follows is aligned as a pointer is.
	pid int32
}

// reapOrphan reports whether it waited for an orphan. The kernel shows one zombie at a time, so one of
// the set's own, whose exit status is its job's, hides the rest until it has been waited for.
func (s *childSet) reapOrphan() bool {
	var info unix.Siginfo
	s.starting.Lock()
	defer s.starting.Unlock()
	if unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) != nil {
		return false
	}
	pid := int((*childInfo)(unsafe.Pointer(&info)).pid)
	if _, own := s.commands.Load(pid); own || pid == 0 {
		return false
	}
	_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil)
	return true
}
