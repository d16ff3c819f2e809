package main

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"strings"
)

// frozenFile lists the released migrations, as sha256sum prints them.
const frozenFile = "migrations/frozen.sha256"

// checkFrozen fails if a released migration has changed, or would by writing text to the named file.
func checkFrozen(root fs.FS, name string, text []byte) error {
	list, err := fs.ReadFile(root, frozenFile)
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(list)) {
		sum, frozen, _ := strings.Cut(strings.TrimSpace(line), "  ")
		have := text
		if frozen != name {
			if have, err = fs.ReadFile(root, frozen); err != nil {
				return err
			}
		}
		if fmt.Sprintf("%x", sha256.Sum256(have)) != sum {
			return fmt.Errorf("%s is released, and must not change: put the change in a new migration, and raise Version in internal/schema", frozen)
		}
	}
	return nil
}
