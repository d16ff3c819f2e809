package main

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
)

// formulaStart matches where a spreadsheet could start a formula: at the start of a cell, or after a
// semicolon, at which some split a cell.
var formulaStart = regexp.MustCompile(`(^|;)(\pZ*[-=+@＝＋－＠])`)

// sheet prints CSV that neither a spreadsheet nor a terminal acts on.
type sheet struct{ w *csv.Writer }

func newSheet(out io.Writer, headers ...string) sheet {
	s := sheet{csv.NewWriter(out)}
	_ = s.w.Write(headers) // The writer keeps an error for flush.
	return s
}

// row puts an apostrophe before any text that could be read as a formula. Flush repeats its error.
func (s sheet) row(cells ...any) error {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = fmt.Sprint(cell)
		if text, ok := cell.(string); ok {
			texts[i] = formulaStart.ReplaceAllString(escapeControls(text), "$1'$2")
		}
	}
	return s.w.Write(texts)
}

func (s sheet) flush() error {
	s.w.Flush()
	return s.w.Error()
}
