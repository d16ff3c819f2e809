package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestRelativeLinksResolve(t *testing.T) {
	t.Parallel()
	clone := os.DirFS(root)
	for _, page := range append(pages(t), "examples/README.md") {
		prose := inlineCode.ReplaceAllString(fenced.ReplaceAllString(read(t, page), ""), "")
		for _, link := range captures(`(?:\]\(|\b(?:src|href)=")([^\s)"]+)`, prose) {
			if strings.Contains(link, ":") {
				continue
			}
			name, anchor, _ := strings.Cut(link, "#")
			target := page
			if name != "" {
				target = path.Join(path.Dir(page), name)
			}
			if _, err := fs.Stat(clone, target); err != nil {
				t.Errorf("%s links to %s: %v", page, link, err)
			} else if anchor != "" && !slices.Contains(anchors(read(t, target)), anchor) {
				t.Errorf("%s links to %s, but %s has no such heading", page, link, target)
			}
		}
	}
}

// anchors spells a page's headings as GitHub does in a link.
func anchors(text string) (found []string) {
	for _, heading := range captures(`(?m)^#+ (.*)$`, fenced.ReplaceAllString(text, "")) {
		found = append(found, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return found
}
