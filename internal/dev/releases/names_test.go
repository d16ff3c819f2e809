package releases

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The tests of internal/dev/surface hold today's listings to the product.
func TestPublicNamesStayOrTheChangelogHasTheStep(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, release string) {
		since, _, found := strings.Cut(read(t, root, "CHANGELOG.md"), "\n## "+filepath.Base(release)+"\n")
		if !found {
			t.Fatal("CHANGELOG.md has no heading for this release")
		}
		listings, err := os.ReadDir(filepath.Join(release, "surface"))
		check(t, err)
		for _, listing := range listings {
			then, now := read(t, release, "surface", listing.Name()), read(t, root, "internal/dev/surface", listing.Name())
			if listing.Name() == "comparable.txt" {
				for _, name := range unexplained(then, now, "") {
					t.Errorf("%s can no longer be compared with ==", name)
				}
				continue
			}
			for _, line := range unexplained(then, now, since) {
				t.Errorf("%s no longer has\n\t%s\nKeep it, or name `%s` in a row of CHANGELOG.md with its upgrade step.", listing.Name(), line, nameOf(line))
			}
		}
	})
}

// unexplained returns the lines of a listing that are gone, and that no row of the changelog names.
func unexplained(then, now, changelog string) (lines []string) {
	today := strings.Split(now, "\n")
	for _, line := range without(strings.Split(then, "\n"), today) {
		row := regexp.MustCompile(`(?m)^\|[^|\n]*` + regexp.QuoteMeta("`"+nameOf(line)+"`") + `[^|\n]*\| *[^|\s]`)
		if !row.MatchString(changelog) && !slices.ContainsFunc(today, func(grown string) bool { return extends(grown, line) }) {
			lines = append(lines, line)
		}
	}
	return lines
}

var name = regexp.MustCompile(`^(?:column |function |sqlstate )?(stint(?: [a-z]+)+(?: --[\w-]+)?|[\w.]+)`)

// nameOf is what a user calls the subject of a line: jobs.Ref.ID, stint.replay, stint serve --listen.
func nameOf(line string) string { return name.FindStringSubmatch(line)[1] }

var function = regexp.MustCompile(`^(function [\w.]+\(.*?)(\) .*)$`)

// extends reports whether grown is the SQL function of line with more arguments, which calls may leave out.
// Postgres itself makes every argument after one with a default have one.
// Or it is the command of line with its arguments made optional.
func extends(grown, line string) bool {
	if strings.HasPrefix(line, "stint ") && strings.NewReplacer("[", "", "]", "").Replace(grown) == line {
		return true
	}
	old := function.FindStringSubmatch(line)
	return old != nil && regexp.MustCompile(`^`+regexp.QuoteMeta(old[1])+`, [^,]* DEFAULT .*`+regexp.QuoteMeta(old[2])+`$`).MatchString(grown)
}

func TestABreakNeedsItsOwnRowAndAStep(t *testing.T) {
	t.Parallel()
	const flag, replay = `stint serve --listen string = ":80"`, "function stint.replay(id bigint) text"
	for _, c := range []struct {
		then, now, changelog string
		fine                 bool
	}{
		{"jobs.Ref.ID field int64", "jobs.New func()\njobs.Ref.ID field int64", "", true},
		{"jobs.Ref.ID field int64", "jobs.Ref.ID field string", "", false},
		{"jobs.Ref.ID field int64", "jobs.Ref.ID field string", "| `jobs.Ref.ID` is text. | Parse it. |", true},
		{"jobs.Ref.ID field int64", "jobs.Ref.ID field string", "| `jobs.Ref.ID` is text. | |", false},
		{"jobs.Ref.ID field int64", "jobs.Ref.ID field string", "| `jobs.Ref` changed. | Use `jobs.Ref.ID`. |", false},
		{flag, "stint serve", "| `stint serve --listen` is gone. | Use a proxy. |", true},
		{flag, "stint serve", "| `stint serve` asks for a login. | Log in. |", false},
		{"stint_dead_letters{queue}", "stint_dead{queue}", "| `stint_dead_letters` is `stint_dead`. | Rename it. |", true},
		{replay, "function stint.replay(id bigint, force boolean DEFAULT false) text", "", true},
		{replay, "function stint.replay(id bigint, force boolean, note text DEFAULT NULL::text) text", "", false},
		{replay, "function stint.replay(id bigint, force boolean DEFAULT false) boolean", "", false},
		{replay, "function stint.replay(job bigint) text", "| `stint.replay` calls its argument `job`. | Rename it. |", true},
	} {
		if got := unexplained(c.then, c.now, c.changelog); (len(got) == 0) != c.fine {
			t.Errorf("from %q to %q with the changelog %q, got the breaks %q", c.then, c.now, c.changelog, got)
		}
	}
}
