package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
)

// A logPipe carries a process's standard error to the run's log, and can be blocked.
type logPipe struct {
	*os.File
	reading sync.Mutex
}

func newLogPipe(log io.Writer) (*logPipe, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p := &logPipe{File: w}
	go func() {
		defer func() { _ = r.Close() }()
		lines := bufio.NewScanner(r)
		for lines.Buffer(nil, 1<<24); lines.Scan(); {
			p.reading.Lock()
			if len(lines.Bytes()) > 0 {
				fmt.Fprintln(log, lines.Text())
			}
			p.reading.Unlock()
		}
	}()
	return p, nil
}

// block leaves the pipe full, so that the next write to it waits.
func (p *logPipe) block() (unblock func()) {
	p.reading.Lock()
	go func() { _, _ = p.Write(bytes.Repeat([]byte("\n"), 256<<10)) }()
	return p.reading.Unlock
}
