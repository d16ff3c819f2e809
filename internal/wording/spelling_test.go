package wording

import "testing"

func TestClosest(t *testing.T) {
	t.Parallel()
	keys := []string{"sql", "cron", "timeout", "max_running", "max_attempts"}
	for word, want := range map[string]string{
		"timeuot": "timeout", "corn": "cron", "SQL": "sql", "maxAttempts": "max_attempts", "max-running": "max_running", "url": "", "retries": "", "": "",
	} {
		if got := Closest(word, keys); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}
