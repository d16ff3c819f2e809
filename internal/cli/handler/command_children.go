package handler

import (
	"os/exec"
	"sync"
)

// children tells the processes that this package started from the orphans that [ReapOrphans] waits for.
var children = &childSet{waited: make(chan struct{}, 1)}

type childSet struct {
	// starting is held for reading from before a child exists until it is in commands.
	starting sync.RWMutex
	commands sync.Map // by process id
	waited   chan struct{}
}

func (s *childSet) start(cmd *exec.Cmd) error {
	s.starting.RLock()
	defer s.starting.RUnlock()
	err := cmd.Start()
	if err == nil {
		s.commands.Store(cmd.Process.Pid, cmd)
	}
	return err
}

func (s *childSet) wait(cmd *exec.Cmd) error {
	pid := cmd.Process.Pid
	err := cmd.Wait()
	s.commands.CompareAndDelete(pid, cmd) // The id may have been reused by now.
	select {
	case s.waited <- struct{}{}:
	default:
	}
	return err
}
