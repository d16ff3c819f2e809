package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// table prints aligned columns. Nothing is written until flush.
type table struct{ w *tabwriter.Writer }

// newTable starts a table, with a row of headers if there are any.
func newTable(out io.Writer, headers ...any) *table {
	t := &table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
	if len(headers) > 0 {
		t.row(headers...)
	}
	return t
}

// row adds a line. Each cell is printed as by fmt.Sprint, with control characters escaped; an empty one shows as "-".
func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if texts[i] = escapeControls(fmt.Sprint(cell)); texts[i] == "" {
			texts[i] = "-"
		}
	}
	_, _ = fmt.Fprintln(t.w, strings.Join(texts, "\t")) // buffered
}

func (t *table) flush() error { return t.w.Flush() }
