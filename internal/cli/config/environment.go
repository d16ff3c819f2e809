package config

import (
	"net/url"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/stintq/stint/internal/cli/handler"
)

var (
	databaseCredentials = []string{"DATABASE_URL", "PGPASSWORD", "PGSSLPASSWORD"}
	// Programs need these, and they are no secret even where the file reads one, as in "${PATH}:/opt/bin".
	ordinaryVariable = regexp.MustCompile(`^(PATH|HOME|USER|LOGNAME|SHELL|PWD|HOSTNAME|TZ|TMPDIR|LANG|LC_\w+|` +
		`PG(HOST|PORT|USER|DATABASE)|SYSTEMROOT|USERPROFILE|TEMP|TMP)$`)
)

// Inherit gives each program the variables of environ, which are NAME=value, ahead of its own "env".
// It leaves out the database's credentials, whatever else holds its password, and the variables
// that the file reads only for others. Until it is called, a program has only its "env".
func (f *File) Inherit(environ []string, password string) {
	holdsPassword := passwordFinder(password)
	for _, q := range f.Queues {
		program, ok := q.Kind.(*handler.Command)
		if !ok {
			continue
		}
		inherited := slices.DeleteFunc(slices.Clone(environ), func(variable string) bool {
			name, content, _ := strings.Cut(variable, "=")
			name = variableKey(name)
			readers := f.readers[name]
			return !ordinaryVariable.MatchString(name) && (slices.Contains(databaseCredentials, name) ||
				holdsPassword(content) || len(readers) > 0 && !readers[q.Name])
		})
		program.Env = append(inherited, program.Env...)
	}
}

// noteReader records that the file reads a variable for queue, which is "" outside any.
func (f *File) noteReader(variable, queue string) {
	variable = variableKey(variable)
	if f.readers[variable] == nil {
		f.readers[variable] = map[string]bool{}
	}
	f.readers[variable][queue] = true
}

func variableKey(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

// passwordFinder matches the password alone, or as a field of a URL or of settings. A mere
// substring would not do: the password "postgres" is in many a path.
func passwordFinder(password string) func(content string) bool {
	if password == "" {
		return func(string) bool { return false }
	}
	field := regexp.MustCompile(`(^|[:=]\s*['"]?)` + regexp.QuoteMeta(strings.ToValidUTF8(password, "\uFFFD")) + `($|[@&;,'"\s])`)
	unescape := strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\"`, `"`)
	return func(content string) bool {
		decoded, _ := url.PathUnescape(content)
		return slices.ContainsFunc([]string{content, decoded, unescape.Replace(content)}, field.MatchString)
	}
}
