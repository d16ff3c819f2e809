package manual

import (
	"regexp"
	"strings"
	"testing"
)

// A name in the prose is not compiled or run, so it is looked up in the listings of the public surface.
func TestNamesInProseExist(t *testing.T) {
	t.Parallel()
	kinds := []struct {
		listing string
		name    string // a pattern for inline code, whose group is the name
		before  string // a pattern for what precedes the name in the listing
	}{
		{"go.txt", `\b((?:jobs|worker|outbound|schedule|inspect|migrations|metrics|tracing|dashboard|stinttest)\.[A-Z]\w*)`, `^`},
		{"go.txt", `\bjob\.([A-Z]\w*)`, `^worker\.Job\.`},
		{"go.txt", "`(Config\\.[A-Z]\\w*)", `^\w+\.`},
		{"sql.txt", `\b(stint\.[a-z]\w*)`, ` `},
		{"commands.txt", "`(stint (?:queue |schedule |tenant )?[a-z]+)", `^`},
		{"commands.txt", "^`(?:stint [^`]*?)?(--[a-z-]+)", ` `},
		{"metrics.txt", "`(stint_[a-z_]+)`", `^`},
	}
	// These are a file, settings of a session, a role and cobra's own flag.
	others := regexp.MustCompile(`^(stint\.(yaml|notify|correlation_id|tenant)|stint_owner|--help)$`)
	for _, kind := range kinds {
		listing, seen := read(t, "internal/dev/surface/"+kind.listing), 0
		for _, page := range pages(t) {
			for _, code := range inlineCode.FindAllString(fenced.ReplaceAllString(read(t, page), ""), -1) {
				for _, name := range captures(kind.name, code) {
					seen++
					if !others.MatchString(name) && !regexp.MustCompile(`(?m)`+kind.before+name+`([^\w-]|$)`).MatchString(listing) {
						t.Errorf("%s has %s, but %s lacks %s", page, strings.Trim(code, "`"), kind.listing, name)
					}
				}
			}
		}
		if seen == 0 {
			t.Errorf("no page has a name like %s", kind.name)
		}
	}
}
