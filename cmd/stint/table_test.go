package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stintq/stint/internal/wording"
)

func TestUsersTextCannotBreakATable(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	now := time.Now()
	table := newTable(&out, "ID", "WHEN", "ERROR")
	table.row(812, wording.Ago(now.Add(-12*time.Minute), now), "é\x1b[2J\t\n\u009b\u202e\xff")
	table.row(9, wording.Ago(now.Add(49*time.Hour), now), clip("éééé", 3))
	table.row(10, wording.Ago(time.Time{}, now), "")
	want := `ID   WHEN     ERROR
812  12m ago  é\x1b[2J\t\n\u009b\u202e\xff
9    in 2d    éé…
10   -        -
`
	if err := table.flush(); err != nil || out.String() != want {
		t.Errorf("got %v and\n%s", err, &out)
	}
}
