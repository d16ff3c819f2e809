package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/text/encoding/unicode"

	"github.com/stintq/stint/internal/cli/handler"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

const token = "s3cr3t: [t0k3n"

func lookup(name string) (string, bool) {
	value, ok := map[string]string{"TOKEN": token, "SIGNING_KEY": "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3\n", "LIMIT": "5", "EMPTY": ""}[name]
	return value, ok
}

func sample(t testing.TB) []byte {
	t.Helper()
	text, err := os.ReadFile("testdata/stint.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestEveryKeyHoweverTheFileWasSaved(t *testing.T) {
	t.Parallel()
	text := sample(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string][]byte{
		"plain": text, "UTF-16": utf16, "BOM and CRLF": append([]byte("\uFEFF"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...),
		"document markers": fmt.Appendf(nil, "\n---\n%s\n---\n", text),
	} {
		f, err := Parse("stint.yaml", text, lookup)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		hooks, reports := f.Queues[2].Kind.(*handler.HTTP), f.Queues[3].Kind.(*handler.Command)
		nightly, _ := json.Marshal(f.Schedules)
		for _, c := range [][2]any{
			{f.Name, "billing"},
			{f.Worker, worker.Config{Concurrency: 50, Lease: 20 * time.Second, ShutdownGrace: time.Minute}},
			{f.Settings, &jobs.GlobalChanges{KeepAudit: new(365 * 24 * time.Hour)}},
			{len(f.Handlers()), 4},
			{f.Connections(), 4 + 10 + 1},
			{f.Queues[1].Kind.(*handler.SQL).Batch, 500},
			{[]any{hooks.Guarantee == "at-most-once", hooks.Header.Get("Authorization"), len(hooks.SigningSecrets)}, []any{true, "Bearer " + token, 1}},
			{[]any{reports.Guarantee == "at-most-once", reports.Args[1:], reports.Env}, []any{false, []string{"-c", "echo ${HOME} small"}, []string{"MODE=" + token}}},
			{f.Queues[4].Settings, &jobs.Changes{
				Owner: new("Zoë"), MaxRunning: new(5), MaxRunningPerTenant: new(2), Rate: new(0.5), Burst: new(3), LimitGroup: new("stripe"),
				MaxDebounce: new(90 * time.Second), HoldOnDead: new(true), OnDead: new("hooks"), KeepFinished: new(7 * 24 * time.Hour),
				KeepKeys: new(36 * time.Hour), Reset: []string{"max_depth"},
			}},
			{string(nightly), `[{"name":"nightly","cron":"0 3 * * *","zone":"Europe/Berlin","queue":"ledger",` +
				`"payload":{"cents":12345678901234567890123,"country":"NO","day":"2030-01-02","id":"7","price":1.10},` +
				`"missed":"all","max_missed":3,"skip_if_unfinished":true}]`},
			{f.Subscriptions, []jobs.Subscription{{Topic: "order.paid", Queue: "ledger"}, {Topic: "order.paid", Queue: "hooks"}}},
		} {
			if !reflect.DeepEqual(c[0], c[1]) {
				t.Errorf("%s:\n got %+v\nwant %+v", name, c[0], c[1])
			}
		}
	}
}

func aliasBomb(format string) string {
	text := "x-0: &a0 {k: v}\n"
	for i := 1; i < 30; i++ {
		text += fmt.Sprintf("x-%d: &a%[1]d "+format+"\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	return text
}

const (
	sqlQueue  = "queues:\n  q:\n    sql: f\n"
	httpQueue = "queues:\n  q:\n    guarantee: at-most-once\n    http: "
	runQueue  = "queues:\n  q:\n    guarantee: at-most-once\n    command: "
)

// mistakes each make exactly one problem, which starts as given.
var mistakes = map[string]string{
	"":                                            "1: the file is empty",
	"queues:":                                     "1: no queue has a handler",
	"```yaml\nqueues:\n```":                       "1: not valid YAML: found character that cannot start any token; remove the Markdown fence",
	"name:\u00a0a\nqueues: {}":                    "2: not valid YAML: mapping values are not allowed in this context; line 1 has a no-break",
	sqlQueue + "    owner: a\u00a0b":              "4: queues.q.owner: it has a no-break",
	sqlQueue + "  r\u200b: {sql: f}":              "4: queues.r\u200b: the key has a no-break",
	"- a":                                         `1: want "key: value" pairs`,
	"queus: {}":                                   `1: queus: unknown key; did you mean "queues"?`,
	sqlQueue + "    timeuot: 1s":                  `4: queues.q.timeuot: unknown key; did you mean "timeout"?`,
	sqlQueue + "    retries: 3":                   "4: queues.q.retries: unknown key; the keys here are backoff, batch,",
	sqlQueue + "    timeout: 10":                  "4: queues.q.timeout: want a duration with its unit",
	sqlQueue + "    timeout: ${TOKEN}":            `4: queues.q.timeout: want a duration with its unit, such as 90s, 15m, 2h30m or 7d, not "${TOKEN}"`,
	sqlQueue + "    max_running:":                 "4: queues.q.max_running: want a single value, not nothing",
	sqlQueue + "    batch: 10001":                 "4: queues.q.batch: want a whole number from 1 to 10000",
	sqlQueue + "    rate: .nan":                   "4: queues.q.rate: want a number",
	sqlQueue + "    on_dead: q":                   "4: queues.q.on_dead: a queue cannot follow up its own",
	sqlQueue + "    paused: false":                "4: queues.q.paused: each restart would undo",
	sqlQueue + "    sql: g":                       "4: queues.q.sql: it is also on line 3",
	sqlQueue + "    command: [sh]":                "4: queues.q.command: a queue has one handler",
	sqlQueue + "    secret: a2V5":                 `4: queues.q.secret: it goes with "http"`,
	sqlQueue + "    guarantee: at-most-once":      `4: queues.q.guarantee: "sql" is always transactional`,
	sqlQueue + "    backoff: {base: 2h, cap: 1h}": "4: queues.q.backoff: its cap is less",
	sqlQueue + "    schema: {type: objec}":        "4: queues.q.schema: not a valid JSON Schema: at '/type'",
	sqlQueue + "    schema: gone.json":            "4: queues.q.schema: there is no file",
	sqlQueue + "  r: {timeout: 1s}":               "4: queues.r: it has no handler",
	sqlQueue + "---\nworker: {}":                  "4: a second document starts here",
	sqlQueue + "\tbatch: 2":                       "4: not valid YAML",
	sqlQueue + "    owner: caf\xe9":               "4: this is not UTF-8",
	sqlQueue + "    owner: !include a":            "4: tags are not supported",

	"queues:\n  q:\n    http: http://a":                         "2: queues.q: \"http\" needs a guarantee. After a crash or a timeout",
	"queues:\n  q:\n    command: [sh]":                          "2: queues.q: \"command\" needs a guarantee",
	"queues:\n  q:\n    http: http://a\n    guaranetee: x":      `4: queues.q.guaranetee: unknown key; did you mean "guarantee"?`,
	"queues:\n  q: {http: 'http://a', guarantee: at_most_once}": `2: queues.q.guarantee: unknown value "at_most_once"; did you mean "at-most-once"?`,
	httpQueue + "${TOKEN}":                                      "4: queues.q.http: want a URL",
	httpQueue + "${UNSET}":                                      "4: queues.q.http: the environment variable UNSET is not set",
	httpQueue + "${EMPTY}":                                      "4: queues.q.http: the environment variable EMPTY is empty",
	httpQueue + "${a b}":                                        "4: queues.q.http: a variable is written",
	httpQueue + "http://a\n    secret: ${TOKEN}":                "5: queues.q.secret: want base64",
	httpQueue + "http://a\n    headers: {idempotency-key: a}":   "5: queues.q.headers.idempotency-key: stint sets this header itself",
	httpQueue + "http://a\n    headers: {a: \"b\\nc\"}":         "5: queues.q.headers.a: a header cannot hold",
	runQueue + "sh -c true":                                     "4: queues.q.command: there is no shell to split",
	runQueue + "[]":                                             "4: queues.q.command: want a program",
	runQueue + `["./${TOKEN}"]`:                                 `4: queues.q.command: there is no program "./${TOKEN}"`,

	sqlQueue + "schedules:\n  s:\n    queue: q\n    cron: 0 0 31 2 *":                   "7: schedules.s.cron: cron",
	sqlQueue + "schedules:\n  s: {cron: '${TOKEN}', queue: q}":                          `5: schedules.s.cron: `,
	sqlQueue + "schedules:\n  s: {cron: '@daily', queue: q, zone: Mars}":                "5: schedules.s.zone: ",
	sqlQueue + "schedules:\n  s: {cron: '@daily'}":                                      `5: schedules.s: it needs "queue"`,
	sqlQueue + "schedules:\n  s: {cron: '@daily', queue: q, max_missed: 2}":             `5: schedules.s: schedule "s": a bound on missed ticks`,
	sqlQueue + "schedules:\n  s: {cron: '@daily', queue: q, payload: {postcode: 0170}}": "5: schedules.s.payload.postcode: JSON has no number 0170",

	aliasBomb("[%s]"):             "1: with its aliases spelled out",
	aliasBomb("{<<: [%s]}"):       "1: with its aliases spelled out",
	"queues: &a {q: *a}":          "1: values nest more than 64 deep",
	strings.Repeat("[", 500_000):  "1: not valid YAML",
	strings.Repeat("- ", 500_000): "1: not valid YAML",
}

func TestMistakesNameTheirLineAndKey(t *testing.T) {
	t.Parallel()
	for text, want := range mistakes {
		_, err := Parse("f", []byte(text), lookup)
		if err == nil || !strings.HasPrefix(err.Error(), "f:"+want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%.200q:\n got %v\nwant f:%s", text, err, want)
		}
	}
}

func TestSyntaxErrorsSayWhatToQuote(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"cron: */5 * * * *": "put the cron string in quotes", "cron: @daily": "put the cron string in quotes",
		"command: [a, ${B}]": `put "${NAME}" in quotes`, `sql: SELECT '{"a": 1}'`: `contains ": " in quotes`, "\tb: c": "not tabs",
	} {
		if _, err := Parse("f", []byte("a:\n  "+line+"\n"), lookup); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestSchemaReferencesAreOnlyLocal(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema was fetched") }))
	defer server.Close()
	dir := filepath.Join(t.TempDir(), "a #1")
	if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "id.json"), []byte("\uFEFF{\r\n\t\"type\": \"integer\"}"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for schema, fetches := range map[string]bool{
		`{$ref: "` + server.URL + `"}`: true, `{$schema: "` + server.URL + `"}`: true, `{$id: "` + server.URL + `/a", $ref: b}`: true, server.URL: true,
		`{$ref: id.json}`: false, `id.json`: false,
	} {
		_, err := Parse(filepath.Join(dir, "f"), []byte(sqlQueue+"    schema: "+schema), lookup)
		if fetches != (err != nil) || fetches && !strings.Contains(err.Error(), "never fetched") {
			t.Errorf("%s: got %v", schema, err)
		}
	}
}

// FuzzParse checks that any text gives either problems that keep their secrets, or a worker.
func FuzzParse(f *testing.F) {
	f.Add(sample(f))
	for text := range mistakes {
		f.Add([]byte(text[:min(len(text), 4096)]))
	}
	path := filepath.Join(f.TempDir(), "stint.yaml")
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := Parse(path, text, lookup)
		if err == nil {
			if _, err := worker.New(new(pgxpool.Pool), file.Worker, file.Handlers()...); err != nil {
				t.Fatalf("the file is valid, but: %v", err)
			}
		} else if _, ok := errors.AsType[Problems](err); !ok || strings.Contains(err.Error(), "s3cr3t") {
			t.Fatalf("got %v", err)
		}
	})
}
