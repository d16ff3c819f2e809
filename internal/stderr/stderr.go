// Package stderr writes logs to standard error so that their reader can do the process no harm: it may
// exit, fall behind or stop reading.
package stderr

import (
	"fmt"
	"sync"
	"time"
)

const (
	// maxWaiting is how many bytes may wait for the reader before lines are dropped.
	maxWaiting = 4 << 20
	// chunkSize is Linux's PIPE_BUF. A write up to that size is not mixed with another process's.
	chunkSize = 4096
	// flushTimeout is how long a stop waits for the reader.
	flushTimeout = time.Second
)

// Log is standard error. Call [Writer.Flush] before the process exits.
var Log = &Writer{write: write}

// A Writer takes whole lines, and writes them from a goroutine that runs while any wait.
type Writer struct {
	write func([]byte)

	mu      sync.Mutex
	chunks  [][]byte
	waiting int
	dropped int
	done    chan struct{} // closed when the goroutine ends; nil if there is none
}

// Write neither blocks nor fails. If the reader is too far behind it drops the line, and the log later
// says how many were dropped.
func (w *Writer) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting >= maxWaiting {
		w.dropped++
		return len(line), nil
	}
	w.add(line)
	if w.done == nil {
		w.done = make(chan struct{})
		go w.drain()
	}
	return len(line), nil
}

func (w *Writer) add(line []byte) {
	if n := len(w.chunks); n == 0 || len(w.chunks[n-1])+len(line) > chunkSize {
		w.chunks = append(w.chunks, nil)
	}
	last := &w.chunks[len(w.chunks)-1]
	*last = append(*last, line...)
	w.waiting += len(line)
}

func (w *Writer) drain() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.chunks) > 0 {
		chunk := w.chunks[0]
		w.chunks[0], w.chunks = nil, w.chunks[1:]
		w.mu.Unlock()
		w.write(chunk)
		w.mu.Lock()
		w.waiting -= len(chunk)
		if w.dropped > 0 {
			w.add(fmt.Appendf(nil, `{"level":"warn","lines":%d,"time":%q,"message":"log lines were dropped because their reader fell behind"}`+"\n",
				w.dropped, time.Now().Format(time.RFC3339)))
			w.dropped = 0
		}
	}
	close(w.done)
	w.done = nil
}

// Flush waits, for a second at most, until every line is written.
func (w *Writer) Flush() {
	w.mu.Lock()
	done := w.done
	w.mu.Unlock()
	if done == nil {
		return
	}
	select {
	case <-done:
	case <-time.After(flushTimeout):
	}
}

// Close only flushes. zerolog calls it before a fatal line ends the process.
func (w *Writer) Close() error {
	w.Flush()
	return nil
}
