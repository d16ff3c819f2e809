package config

import (
	"slices"
	"strings"
	"testing"

	"github.com/stintq/stint/internal/cli/handler"
)

func TestAProgramInheritsNoSecretThatItsQueueDoesNotName(t *testing.T) {
	t.Parallel()
	everyones := []string{"PATH=/usr/lib/p@ss/bin", "PGUSER=p@ss", "SERVICE=shop", "CACHE=/var/p@ss", "EDITOR=vi"}
	environ := append([]string{
		"DATABASE_URL=postgres://db/app", "PGPASSWORD=other", "DB_PASS=p@ss", "REPLICA=postgres://u:p%40ss@replica/app",
		"DSN=host=db password='p@ss'", "TOKEN=bearer-token", "S3_KEY=s3-key", "REPORT_KEY=report-key",
	}, everyones...)
	f, err := Parse("f", []byte(`
name: ${SERVICE}
queues:
  plain: {command: [sh], guarantee: at-least-once}
  named:
    command: [sh]
    guarantee: at-least-once
    env: {DATABASE_URL: "${DATABASE_URL}", KEY: "${S3_KEY}", PATH: "${PATH}:/opt"}
  hooks: {http: "https://example.com", guarantee: at-least-once, headers: {Authorization: "${TOKEN}"}}
schedules:
  report: {cron: "@daily", queue: hooks, payload: {key: "${REPORT_KEY}"}}
`), func(name string) (string, bool) {
		at := slices.IndexFunc(environ, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
		return strings.TrimPrefix(environ[at], name+"="), true
	})
	if err != nil {
		t.Fatal(err)
	}
	f.Inherit(environ, "p@ss")
	for i, want := range [][]string{
		everyones,
		slices.Concat([]string{"S3_KEY=s3-key"}, everyones, []string{"DATABASE_URL=postgres://db/app", "KEY=s3-key", "PATH=/usr/lib/p@ss/bin:/opt"}),
	} {
		if got := f.Queues[i].Kind.(*handler.Command).Env; !slices.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", f.Queues[i].Name, got, want)
		}
	}
}
