package stderr

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
)

func TestStalledReaderCostsOnlyLinesThatAreCounted(t *testing.T) {
	t.Parallel()
	var out bytes.Buffer
	resume := make(chan struct{})
	w := &Writer{write: func(chunk []byte) {
		<-resume
		out.Write(chunk)
	}}
	const lines = 2 * maxWaiting / 1000
	for i := range lines {
		_, _ = fmt.Fprintf(w, `{"n":%993d}`+"\n", i)
	}
	w.Flush()
	done := w.done
	close(resume)
	<-done

	kept, dropped := 0, 0
	for text := range bytes.Lines(out.Bytes()) {
		var line struct{ N, Lines int }
		if err := json.Unmarshal(text, &line); err != nil || line.Lines == 0 && line.N != kept {
			t.Fatalf("after %d lines comes %s", kept, text)
		}
		if dropped += line.Lines; line.Lines == 0 {
			kept++
		}
	}
	if kept != maxWaiting/1000+1 || kept+dropped != lines {
		t.Errorf("of %d lines, %d were written and %d reported as dropped", lines, kept, dropped)
	}
}
