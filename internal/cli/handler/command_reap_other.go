//go:build !linux

package handler

// ReapOrphans has nothing to do: only on Linux does a worker run as process 1, and inherit orphans.
func ReapOrphans() (stop func()) { return func() {} }
