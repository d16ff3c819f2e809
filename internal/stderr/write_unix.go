//go:build unix

package stderr

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// write goes around os.File.Write, which ends the process if standard error is a pipe with no reader.
// Ignoring SIGPIPE would do too, but is not a library's to decide, and programs would inherit it.
func write(chunk []byte) {
	conn, err := os.Stderr.SyscallConn()
	if err != nil {
		return
	}
	_ = conn.Control(func(fd uintptr) {
		for len(chunk) > 0 {
			switch n, err := syscall.Write(int(fd), chunk); {
			case err == nil:
				chunk = chunk[n:]
			case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.EINTR):
				time.Sleep(time.Millisecond) // Any process that shares the pipe can make it non-blocking.
			default:
				return
			}
		}
	})
}
