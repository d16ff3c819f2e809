package surface

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stintq/stint/internal/cli/config"
)

// anyName stands for a key that the user chooses, such as a queue's name.
const anyName = "NAME"

func TestSurfaceOfConfigFile(t *testing.T) {
	t.Parallel()
	Check(t, "config.txt", keysBelow(t))
}

func keysBelow(t *testing.T, path ...string) (lines []string) {
	keys := knownKeys(t, path)
	if keys == nil {
		path = append(slices.Clip(path), anyName)
		keys = knownKeys(t, path)
	}
	for _, key := range keys {
		below := append(slices.Clip(path), key)
		lines = append(append(lines, strings.Join(below, ".")), keysBelow(t, below...)...)
	}
	return lines
}

// knownKeys puts a wrong key at path, which the parser answers with the right ones. It returns nil
// if what is at path has no fixed keys.
func knownKeys(t *testing.T, path []string) []string {
	const wrong = "zzzzzzzzzzzz"
	file := map[string]any{wrong: 1}
	for i, key := range slices.Backward(path) {
		file = map[string]any{key: file}
		if i == 2 && path[0] == "queues" && key != "sql" {
			file["sql"] = "f" // Without a handler, a queue's options are not read.
		}
	}
	text, err := json.Marshal(file)
	if err != nil {
		t.Fatal(err)
	}
	_, err = config.Parse("stint.yaml", text, func(string) (string, bool) { return "", false })
	problems, _ := errors.AsType[config.Problems](err)
	for _, problem := range problems {
		if _, keys, ok := strings.Cut(problem.Message, "the keys here are "); ok && strings.HasSuffix(problem.Key, wrong) {
			return strings.Split(keys, ", ")
		}
	}
	return nil
}
