package releases

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
)

// Otherwise a break could be made to pass by editing what it is compared with.
func TestWhatAReleaseLeftNeverChanges(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, release string) {
		var sums []string
		check(t, fs.WalkDir(os.DirFS(release), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && path != "SHA256SUMS" {
				sums = append(sums, fmt.Sprintf("%x  ./%s", sha256.Sum256([]byte(read(t, release, path))), path))
			}
			return err
		}))
		frozen := strings.Split(strings.TrimSpace(read(t, release, "SHA256SUMS")), "\n")
		if changed := append(without(frozen, sums), without(sums, frozen)...); len(changed) > 0 {
			t.Errorf("these are not as the release left them; change the product, or the test that reads them:\n%s", strings.Join(changed, "\n"))
		}
	})
}
