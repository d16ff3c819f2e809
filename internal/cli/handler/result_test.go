package handler

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/stinttest"
)

func TestOutputOfAnySizeIsASuccess(t *testing.T) {
	t.Parallel()
	const limit = jsonb.MaxPayload
	for name, c := range map[string]struct{ output, start, end string }{
		"at the limit":             {strings.Repeat("x", limit-2), `"xxx`, `xxx"`},
		"over it":                  {strings.Repeat("é", limit/2) + "é", `"` + cutMark + "éé", `éé"`},
		"over it once quoted":      {strings.Repeat("x", limit), `"` + cutMark + "xxx", `xxx"`},
		"over it once escaped":     {strings.Repeat("\x01", limit/2), `"` + cutMark + `\u0001`, `\u0001"`},
		"over it as jsonb":         {"[" + strings.Repeat("1,", limit/2-2) + "1]", `"` + cutMark + "[1,1", `"`},
		"JSON up to the cut":       {"1" + strings.Repeat(" ", limit), `"` + cutMark + "1 ", ` "`},
		"a secret at the cut":      {strings.Repeat("x", cutLength-8) + token + strings.Repeat("y", limit), `"` + cutMark, `x${TOKEN}"`},
		"a secret in text":         {"TOKEN=" + token + "\n", `"TOKEN=${TOKEN}"`, ""},
		"a secret in refused JSON": {`["\u0000", "` + token + `"]`, `"[`, `${TOKEN}\"]"`},
	} {
		got := stinttest.Run(t, nil, outside("q", "at-most-once", func(_ context.Context, j *job, _ string) error {
			setResult(j, []byte(c.output), secrets())
			return nil
		}, nil), json.RawMessage("{}"))
		if result := string(got.Result); got.Err != nil || !strings.HasPrefix(result, c.start) || !strings.HasSuffix(result, c.end) {
			t.Errorf("%s: got %v and %.60s … %s", name, got.Err, result, result[max(len(result)-20, 0):])
		}
	}
}
