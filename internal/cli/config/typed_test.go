package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/stintq/stint/internal/cli/handler"
)

// parseTyped reads a file whose fifth line is "key: " and text. Further lines of text are indented under the key.
func parseTyped(key, text, lineEnd string) (*File, error) {
	head := map[string]string{
		"sql":     "name: é\n\nqueues:\n  q:\n",
		"command": "name: é\nqueues:\n  q:\n    guarantee: at-most-once\n",
		"http":    "name: é\nqueues:\n  q:\n    guarantee: at-most-once\n",
		"schema":  "name: é\nqueues:\n  q:\n    sql: f\n",
		"payload": "schedules:\n  s:\n    cron: '@daily'\n    queue: q\n",
	}[key]
	file := head + "    " + key + ": " + strings.ReplaceAll(text, "\n", "\n      ") + "\n"
	if key == "payload" {
		file += "name: é\nqueues: {q: {sql: f}}\n"
	}
	return Parse("f", []byte(strings.ReplaceAll(file, "\n", lineEnd)), func(name string) (string, bool) {
		content, ok := map[string]string{
			"NAME": "x' OR 'a' = 'a", "DOUBLED": "O''Brien", "MINUS": "-1", "FILTER": "kind = 'a'", "NOTED": "old -- for now",
		}[name]
		return content, ok
	})
}

func TestWhatYAMLWouldQuietlyChangeIsRefused(t *testing.T) {
	t.Parallel()
	const comment, literal, hash, backslash = "part of its -- comment", "lines of the string", `from "#" on`, "turns a backslash"
	for _, c := range []struct{ key, text, line, want string }{
		{"sql", ">\nDELETE FROM sessions\n-- only the old ones\nWHERE expired", "7", comment},
		{"sql", "&a >- # é\nDELETE FROM sessions -- only\n-- the old ones\nWHERE expired", "6", comment},
		{"sql", "DELETE FROM sessions -- that's the old ones\nWHERE expired", "5", comment},
		{"sql", "\nDELETE FROM sessions\n--old\nWHERE expired", "7", comment},
		{"sql", "'DELETE FROM s WHERE a = ''é''\n-- old\nAND expired'", "6", comment},
		{"sql", "\"DELETE FROM \\\"s\\\"\\t\\u00e9\n-- old\nWHERE expired\"", "6", comment},
		{"sql", "\"DELETE FROM s -- old \\\nWHERE expired\"", "5", comment},
		{"sql", ">\nDO $$ BEGIN DELETE FROM s\n-- old\nWHERE expired\n\n; END $$", "7", comment},
		{"sql", ">\nINSERT INTO t\nVALUES ('Dear you,\nhello')", "7", literal},
		{"sql", ">\nINSERT INTO t VALUES ('a\n\nb')", "6", literal},
		{"sql", "INSERT INTO t VALUES ($m$a\nb$m$)", "5", literal},
		{"sql", "UPDATE t SET a = $1 #>> '{a}' WHERE id = 1", "5", hash},
		{"sql", "UPDATE t SET a = a #- '{a}' WHERE id = 1", "5", hash},
		{"sql", "UPDATE t SET flags = flags # 4", "5", hash},
		{"sql", "UPDATE t SET flags = flags # mask", "5", hash},
		{"sql", "UPDATE t SET flags = flags  # mask where id = 1", "5", hash},
		{"sql", "UPDATE t SET a = $1\n#>> '{a}' WHERE id = 1", "6", hash},
		{"sql", "SELECT 'order #5'", "5", hash},
		{"sql", `"DELETE FROM t WHERE a LIKE 'tmp\_%'"`, "5", backslash},
		{"sql", `"SELECT 'a\nb'"`, "5", backslash},
		{"sql", `"SELECT '\xdead'::bytea"`, "5", backslash},
		{"sql", `'UPDATE t SET a = '' WHERE b = '''`, "5", "empty string"},
		{"sql", `SELECT f($${"a":1}$$)`, "5", "opens no dollar-quoted string"},
		{"sql", "DELETE FROM t WHERE a = '${NAME}'", "5", "a variable's content"},
		{"sql", "UPDATE t SET a = a-${MINUS} WHERE id = 1", "5", "a variable's content"},
		{"sql", "DELETE FROM t WHERE ${NOTED} AND id = 1", "5", "a variable's content"},

		{"payload", "{day:1}", "5", "space after its colon"},
		{"payload", "{a: 1, b:true}", "5", "space after its colon"},
		{"payload", "[a:1]", "5", "space after its colon"},
		{"payload", "day:1", "5", "space after its colon"},
		{"payload", "\noptions:\n  day:1", "6", "space after its colon"},
		{"payload", "{price: 1,5}", "5", "a comma ends a value"},
		{"payload", "{text: Hello, world}", "5", "a comma ends a value"},
		{"payload", "[1,5, 2,5]", "5", "a comma ends a value"},
		{"payload", "[a\nb]", "5", "put a comma between"},
		{"payload", "\n- a\n  - b", "6", `line up each "-"`},
		{"payload", "\ncolor: #fff", "6", `from " #" on`},
		{"payload", "\n- #general", "6", `from " #" on`},
		{"payload", "\nsubject: Order #5", "6", `from " #" on`},
		{"payload", "\nsubject: Order # 5", "6", `from " #" on`},
		{"payload", "\nquery: >\n  DELETE FROM s -- old\n  WHERE expired", "7", "part of its comment"},
		{"payload", `{path: "C:\temp\new"}`, "5", backslash},
		{"payload", `{pattern: "\bword"}`, "5", backslash},
		{"payload", "{text: &co and sons}", "5", "for an anchor"},
		{"payload", "\ntext: ! hello", "6", `drops the "!"`},
		{"payload", "{“day”: 1}", "5", "curly quotes"},
		{"payload", "{day: “Monday”}", "5", "curly quotes"},
		{"payload", `'{"day": 1}'`, "5", "one string"},
		{"payload", "|\n{\"day\": 1}", "5", "one string"},
		{"payload", "{a: 1, a: 2}", "5", "also on line"},
		{"payload", "[010]", "5", "JSON has no number"},
		{"payload", "[089]", "5", "JSON has no number"},
		{"payload", "[0x1F]", "5", "JSON has no number"},
		{"payload", "[1_000]", "5", "JSON has no number"},
		{"payload", "[+4930123]", "5", "JSON has no number"},

		{"command", "[sh, --fields=1,2]", "5", "a comma ends a value"},
		{"command", "[sh,--fields=1,2]", "5", "a comma ends a value"},
		{"command", `[sh, --text="a, b"]`, "5", "a comma ends a value"},
		{"command", "[sh, -c, echo a, b]", "5", "a comma ends a value"},
		{"command", "[sh, --to, #general,\nhello]", "5", `from " #" on`},
		{"command", "\n- sh\n- issue #5", "7", `from " #" on`},
		{"command", "\n- sh\n- #general", "7", `from " #" on`},
		{"command", "[sh, ~]", "5", "put it in quotes"},
		{"command", "\n- sh\n- -c\n- >\n  cd /tmp/scratch\n  rm -rf *", "9", "one command"},
		{"command", "\n- sh\n- -c\n- >\n  a;\n  # then\n  b", "10", "part of its comment"},
		{"command", "\n- sh\n- -c\n- >\n  curl \\\n  --fail", "9", "escapes a space"},
		{"http", "https://example.com/?to=team #ops", "5", `from " #" on`},
		{"schema", "{type:object}", "5", "space after its colon"},
		{"schema", `{pattern: "\bid\b"}`, "5", backslash},
		{"schema", "\n$ref: #/$defs/id", "6", `from " #" on`},
	} {
		for _, lineEnd := range []string{"\n", "\r\n"} {
			_, err := parseTyped(c.key, c.text, lineEnd)
			if err == nil || !strings.HasPrefix(err.Error(), "f:"+c.line+": ") || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s: %q:\n got %v\nwant line %s and %q", c.key, c.text, err, c.line, c.want)
			}
		}
	}
}

func TestWhatIsUnambiguousIsRead(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ key, text, want string }{
		{"sql", "|\nDELETE FROM s\n-- old\nWHERE a #>> '{b}' = 'c\nd'", "DELETE FROM s\n-- old\nWHERE a #>> '{b}' = 'c\nd'"},
		{"sql", ">\nDELETE FROM s\nWHERE a # 1 = '--'\nAND b -- old\n-- ones", "DELETE FROM s WHERE a # 1 = '--' AND b -- old -- ones"},
		{"sql", ">\nDELETE FROM s -- old\n  WHERE expired", "DELETE FROM s -- old\n  WHERE expired"},
		{"sql", ">\n-- old\n\nDELETE FROM s /* a\nb */ WHERE c", "-- old\nDELETE FROM s /* a b */ WHERE c"},
		{"sql", ">\nDO $$ BEGIN\nPERFORM 1;\nEND $$", "DO $$ BEGIN PERFORM 1; END $$"},
		{"sql", ">\nSELECT '{\"a\": 1,\n\"b\": 2}'::jsonb", `SELECT '{"a": 1, "b": 2}'::jsonb`},
		{"sql", "post_to_ledger #nightly", "post_to_ledger"},
		{"sql", "DELETE FROM s WHERE expired # only the old ones", "DELETE FROM s WHERE expired"},
		{"sql", "DELETE FROM s   # nightly", "DELETE FROM s"},
		{"sql", "DELETE FROM s; #1", "DELETE FROM s"},
		{"sql", "SELECT $1#>>'{a}'", "SELECT $1#>>'{a}'"},
		{"sql", `"SELECT \"a\" -- b\nFROM t WHERE c ~ '\\d'"`, "SELECT \"a\" -- b\nFROM t WHERE c ~ '\\d'"},
		{"sql", `'SELECT ''a'', '''''`, "SELECT 'a', ''"},
		{"sql", "SELECT '${DOUBLED}', (${MINUS}) FROM t WHERE ${FILTER}", "SELECT 'O''Brien', (-1) FROM t WHERE kind = 'a'"},

		{"payload", `{"day":1,"a":[1,2],"b":null, c: , d: ~}`, `{"a":[1,2],"b":null,"c":null,"d":null,"day":1}`},
		{"payload", "[1e3, 1.10, 2030-01-02, 12:30, yes, NO, on, True, 'a:1', https://a/#b]", `[1e3,1.10,"2030-01-02","12:30","yes","NO","on",true,"a:1","https://a/#b"]`},
		{"payload", "\nkey: user:42 # whose\nn: 5 #five\ntag: a#b  #c\nnone: # yet", `{"key":"user:42","n":5,"none":null,"tag":"a#b"}`},
		{"payload", "\ntext: >-\n  See issue #5\n  today\nb: \"1\\n2\"", `{"b":"1\n2","text":"See issue #5 today"}`},
		{"payload", "{a: &x one, b: *x, c: !!str 010}", `{"a":"one","b":"one","c":"010"}`},
		{"payload", `!!str '{}'`, `"{}"`},

		{"command", `[sh,-x,010,1.10,yes]`, `["-x","010","1.10","yes"]`},
		{"command", `[sh, "1,2", a:b, My File, out,]`, `["1,2","a:b","My File","out"]`},
		{"command", "\n- sh\n- -c\n- >-\n  cd a &&\n  curl\n  --fail\n  https://a", `["-c","cd a \u0026\u0026 curl --fail https://a"]`},
		{"http", "https://example.com/hooks #live", "https://example.com/hooks"},
	} {
		f, err := parseTyped(c.key, c.text, "\n")
		if err != nil {
			t.Errorf("%s: %q: %v", c.key, c.text, err)
			continue
		}
		var got, want any = nil, c.want
		asJSON := func(v any) string { text, _ := json.Marshal(v); return string(text) }
		switch c.key {
		case "sql":
			got = f.Queues[0].Kind.(*handler.SQL).Statement
			want, _ = handler.ParseStatement(c.want)
		case "payload":
			got = asJSON(f.Schedules[0].Payload)
		case "command":
			got = asJSON(f.Queues[0].Kind.(*handler.Command).Args[1:])
		case "http":
			got = f.Queues[0].Kind.(*handler.HTTP).URL.String()
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %q:\n got %v\nwant %v", c.key, c.text, got, want)
		}
	}
}

func TestSchemaFilesAsEditorsSaveThem(t *testing.T) {
	t.Parallel()
	const schema = `{"const": "\ud83d\ude00"}`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(schema)
	for text, want := range map[string]string{
		"\uFEFF" + schema: "", utf16: "",
		"{\n“type”: “object”}":       "s.json:2: not valid JSON: “ is a curly quote",
		"{\n\"const\": \"caf\xe9\"}": "s.json:2: this is not UTF-8, as it has the byte 0xE9 (é in Windows-1252); save the file as UTF-8",
	} {
		path := filepath.Join(t.TempDir(), "s.json")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := localSchemas{}.Load(fileURL(path))
		if want == "" && !reflect.DeepEqual(got, map[string]any{"const": "😀"}) || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: got %v and %v, want %q", text, got, err, want)
		}
	}
}
