package demo

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// A style is the parameters of a terminal's escape sequence.
type style string

const (
	plain style = ""
	bold  style = "1"
	red   style = "1;31"
	green style = "1;32"
	cyan  style = "36"
)

const indent = "   "

// english writes numbers with thousands separators.
var english = message.NewPrinter(language.English)

// story tells the user what happens.
type story struct {
	out             io.Writer
	terminal, color bool
	err             error // of the first write that failed

	began    time.Time
	steps    int
	bar      *progressbar.ProgressBar
	quarters map[string]int // by unit, how many have been printed
}

func newStory(c Config) *story {
	return &story{out: c.Out, terminal: c.Terminal, color: c.Color, began: time.Now(), quarters: map[string]int{}}
}

func (s *story) step(format string, args ...any) {
	if s.steps++; s.steps > 1 {
		s.write("", plain, "")
	}
	s.write("", bold, fmt.Sprint(s.steps, ". ")+english.Sprintf(format, args...))
}

func (s *story) say(format string, args ...any) {
	s.write(indent, plain, english.Sprintf(format, args...))
}

func (s *story) alarm(format string, args ...any) {
	s.write(indent, red, english.Sprintf(format, args...))
}

func (s *story) sql(statements ...string) {
	s.write(indent+"  ", cyan, strings.Join(statements, ";\n")+";")
}

func (s *story) table(header []any, rows [][]any) {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range append([][]any{header}, rows...) {
		_, _ = english.Fprintf(w, strings.Repeat("%v\t", len(row)-1)+"%v\n", row...) // in memory
	}
	_ = w.Flush()
	s.write(indent, plain, strings.TrimSuffix(text.String(), "\n"))
}

func (s *story) verdict(passed bool) {
	s.write("", plain, "")
	if took := time.Since(s.began).Seconds(); passed {
		s.write("", green, fmt.Sprintf("PASSED in %.1f s: every order was paid exactly once.", took))
	} else {
		s.write("", red, fmt.Sprintf("FAILED in %.1f s: the ledger does not match the orders.", took))
	}
}

// progress is a bar on a terminal, and elsewhere a line for each quarter.
func (s *story) progress(done, total int, unit string) {
	text := english.Sprintf("%d of %d %s", done, total, unit)
	if !s.terminal {
		if quarter := 4 * done / total; quarter > s.quarters[unit] && quarter < 4 {
			s.quarters[unit] = quarter
			s.write(indent, plain, "... "+text)
		}
		return
	}
	if s.bar == nil {
		s.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(s.out), progressbar.OptionSetWidth(30),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false),
			progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionClearOnFinish())
	}
	s.bar.Describe(text)
	_ = s.bar.Set(min(done, total)) // A bar that cannot be drawn must not stop the work.
}

func (s *story) clearBar() {
	if s.bar != nil {
		_ = s.bar.Clear()
		s.bar = nil
	}
}

func (s *story) write(margin string, style style, text string) {
	s.clearBar()
	for line := range strings.SplitSeq(text, "\n") {
		if s.color && style != plain {
			line = "\x1b[" + string(style) + "m" + line + "\x1b[0m"
		}
		if s.err == nil {
			_, s.err = fmt.Fprintln(s.out, margin+line)
		}
	}
}
