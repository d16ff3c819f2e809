package jsonb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/dev/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var documents = []string{
	`{}`, `[]`, `null`, `true`, `""`, `{"a":[1,2,{"b":false}],"c":"x, y: z"}`, " [ 1 ,\n2 ] ",
	`"\u0000"`, `{"\u0000":1}`, `"\\u0000"`, `"\\\u0000"`, `"\ufffd"`, "\"\xff\"", "\"\xed\xa0\x80\"",
	`"\ud83d\ude00"`, `"\ud83d"`, `"\ude00"`, `"\ud83dx"`, `"\ud83d\n"`, `"\ud83d\ud83d"`, `"\ud83d\u0041"`,
	`"\/\b\f\n\r\t\"\\"`, `"\u0001\u0008\u000a\u0022\u005c\u007f\u00e9\u2028\uffff"`, `"é😀<>&"`,
	`0`, `-0`, `-0.0`, `0e5`, `0e-5`, `0.00100e2`, `0.001e9`, `-1.50`, `1E+3`, `12.345e1`, `1e-007`, `9007199254740993`,
	`1e131071`, `1e131072`, `0.1e131072`, `1e-16383`, `1e-16384`, `1.0e-16383`, `0e200000`, `0e-200000`,
	`0e1073741824`, `1e99999999999999999999`,
}

// agree fails the test unless Encode and Postgres both refuse text, or give it the same size.
func agree(t *testing.T, pool *pgxpool.Pool, text string) {
	t.Helper()
	var size int
	refusal := pool.QueryRow(context.Background(), `SELECT octet_length($1::text::jsonb::text)`, text).Scan(&size)
	if refusal != nil {
		size = math.MaxInt
	}
	if _, err := Encode(json.RawMessage(text), size); (err == nil) != (refusal == nil) {
		t.Errorf("%.80q: Encode says %v, Postgres says %v", text, err, refusal)
	}
	if _, err := Encode(json.RawMessage(text), size-1); refusal == nil && !errors.Is(err, ErrTooLarge) {
		t.Errorf("%.80q takes %d bytes, but a limit of one less gives %v", text, size, err)
	}
}

func TestEncodeAgreesWithPostgres(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	for _, text := range documents {
		agree(t, pool, text)
	}
	agree(t, pool, strings.Repeat("[", maxDepth)+strings.Repeat("]", maxDepth))
	agree(t, pool, strings.Repeat("[", 200_000)+strings.Repeat("]", 200_000))

	random := rand.New(rand.NewPCG(testdb.Seed(), 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 500 {
		number := pick("", "-") + pick("0", "7", "120") + pick("", ".0", ".05", ".500", ".0000") + pick("", "e0", "e2", "E+9", "e-1", "e-6")
		agree(t, pool, fmt.Sprintf(`{"number":[%s],"\u%04x":%s}`, number, random.IntN(1<<random.IntN(17)), pick(documents...)))
	}
}

type failing struct{}

func (failing) MarshalJSON() ([]byte, error) { return nil, errors.New("secret") }

func TestEncodeRefusesWithoutQuoting(t *testing.T) {
	t.Parallel()
	type inner struct{ Text string }
	for name, value := range map[string]any{
		"NUL":             "secret\x00",
		"invalid string":  []any{&inner{"secret\xff"}},
		"invalid key":     map[string]int{"secret\xff": 1},
		"embedded":        struct{ inner }{inner{"secret\xff"}},
		"NaN":             math.NaN(),
		"number":          json.Number("secret"),
		"channel":         make(chan int),
		"syntax":          json.RawMessage(`{secret}`),
		"marshaler":       failing{},
		"deep":            json.RawMessage(strings.Repeat("[", maxDepth+1) + strings.Repeat("]", maxDepth+1)),
		"over the limit":  strings.Repeat("secret", MaxPayload/6+1),
		"grows in a dump": json.RawMessage("[" + strings.Repeat("1e131071,", 8) + "0]"),
	} {
		if text, err := Encode(value, MaxPayload); err == nil || text != "" || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %.40q and %v", name, text, err)
		}
	}
}

func TestEncodeIgnoresWhatIsNotSent(t *testing.T) {
	t.Parallel()
	value := struct {
		Spelled string
		Skipped string `json:"-"`
		hidden  string
	}{`\ufffd`, "\xff", "\xff"}
	if text, err := Encode(value, 100); text != `{"Spelled":"\\ufffd"}` {
		t.Errorf("got %q and %v", text, err)
	}
}

func FuzzEncode(f *testing.F) {
	for _, text := range documents {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := Encode(json.RawMessage(data), MaxPayload)
		if err != nil {
			return
		}
		if again, err := Encode(json.RawMessage(text), MaxPayload); again != text {
			t.Errorf("%q encodes as %q, and that as %q, %v", data, text, again, err)
		}
	})
}
