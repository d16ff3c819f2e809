//go:build unix

package handler

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"
)

func TestOutputIsWholeThoughTheWorkerHasStalled(t *testing.T) {
	t.Parallel()
	var got strings.Builder
	o, err := newOutput(&got)
	if err != nil {
		t.Fatal(err)
	}
	// The copying does not get to run again before the program's time is up.
	err = o.read.SetReadDeadline(time.Now())
	<-o.ended
	_, writeErr := io.WriteString(o.write, "the result")
	if o.close(); errors.Join(err, writeErr) != nil || got.String() != "the result" {
		t.Errorf("got %q and %v", &got, errors.Join(err, writeErr))
	}
}
