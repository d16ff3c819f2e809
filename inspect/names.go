package inspect

import (
	"regexp"
	"strings"

	"github.com/stintq/stint/internal/wording"
)

// similarQueue returns the queue that has had a worker and whose name is a typo away from name, if any.
func similarQueue(name string, queues []QueueStatus) string {
	var worked []string
	for _, q := range queues {
		if q.Guarantee != "" {
			worked = append(worked, q.Queue)
		}
	}
	return wording.Closest(name, worked)
}

var plainWord = regexp.MustCompile(`^\w[\w.:/@-]*$`)

// shellWord quotes a name for a command that someone will paste into a shell.
func shellWord(name string) string {
	if plainWord.MatchString(name) {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}
