package handler

import (
	"io"
	"os"
)

// An output is a pipe that a program writes to. Those of package exec are closed after WaitDelay with whatever
// is unread, which would cut the result of a program that exits just as the worker stalls.
type output struct {
	read, write *os.File
	to          io.Writer
	// ended is closed when the copying has ended, and cut then says that this was before the pipe's end.
	ended chan struct{}
	cut   bool
}

func newOutput(to io.Writer) (_ *output, err error) {
	o := &output{to: to, ended: make(chan struct{})}
	if o.read, o.write, err = os.Pipe(); err != nil {
		return nil, err
	}
	go func() {
		defer close(o.ended)
		_, err := io.Copy(to, o.read)
		o.cut = err != nil
	}()
	return o, nil
}

// await waits until every process has closed the pipe, or late is closed.
func (o *output) await(late <-chan struct{}) {
	_ = o.write.Close()
	select {
	case <-o.ended:
	case <-late:
	}
}

// close copies what is still in the pipe, and waits for no more.
func (o *output) close() {
	_ = o.write.Close()
	o.takeRest()
	_ = o.read.Close()
	<-o.ended
}

// head keeps the first bytes written to it. It takes the rest too, or the program would block.
type head struct {
	kept  []byte
	limit int
}

func (h *head) Write(p []byte) (int, error) {
	h.kept = append(h.kept, p[:min(len(p), h.limit-len(h.kept))]...)
	return len(p), nil
}

// tail keeps the last bytes written to it.
type tail head

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(len(t.kept)-t.limit, 0):]
	return len(p), nil
}
