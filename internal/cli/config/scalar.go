package config

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/stintq/stint/internal/cli/duration"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/internal/wording"
)

const maxCount = math.MaxInt32 - 1

var (
	reference = regexp.MustCompile(`\$?\$\{[^}]*\}?`)
	variable  = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)(:-[^}]*)?\}$`)
)

// expand returns a single value with each ${NAME} replaced. That happens after parsing, so a variable
// cannot change the file's structure. Messages quote v.node.Value, which has no variable's content.
func (v value) expand(secret bool) string {
	if v.node.Kind != yaml.ScalarNode || isNull(v.node) {
		v.failShape()
		return ""
	}
	if hasOddSpace(v.node) {
		v.fail("it has %s", oddSpaceHint)
	}
	if secret {
		v.checkSpelling()
	}
	text := reference.ReplaceAllStringFunc(v.node.Value, func(ref string) string {
		if strings.HasPrefix(ref, "$$") {
			return ref[1:]
		}
		return v.content(ref, secret)
	})
	if strings.ContainsRune(text, 0) {
		v.fail("it has a NUL character")
	}
	return text
}

func (v value) failShape() {
	v.checkCut()
	if isNull(v.node) && v.node.Value != "" {
		v.fail("YAML takes %s for nothing; put it in quotes if it is text", v.node.Value)
	}
	v.fail("want a single value, not %s", v.shape())
}

// content returns what one ${NAME} stands for.
func (v value) content(ref string, secret bool) string {
	match := variable.FindStringSubmatch(ref)
	if match == nil {
		v.fail(`a variable is written ${NAME} or ${NAME:-default}; write $${ for a literal ${`)
		return ""
	}
	name, fallback := match[1], match[2]
	content, set := v.lookupEnv(name)
	switch {
	case content != "":
		if secret {
			v.file.Secrets.Add("${"+name+"}", content)
		}
		return content
	case fallback != "":
		return fallback[len(":-"):]
	case set:
		v.fail("the environment variable %s is empty; write ${%[1]s:-} if it may be", name)
	default:
		v.fail("the environment variable %s is not set; set it, or write $${%[1]s} to keep the text as it is", name)
	}
	return ""
}

// text is a string, in which whatever comes from the environment is a secret.
func (v value) text() string {
	if v.node.Kind == yaml.ScalarNode {
		// A URL has no spaces, unless by mistake in its query.
		if !bareURL.MatchString(v.node.Value) {
			v.checkCut()
		}
		v.checkJoins()
	}
	v.noteVariables()
	return v.expand(true)
}

var bareURL = regexp.MustCompile(`^https?://[^?\s]+$`)

// noteVariables keeps v's variables from the programs of other queues.
func (v value) noteVariables() {
	for _, ref := range reference.FindAllString(v.node.Value, -1) {
		if match := variable.FindStringSubmatch(ref); match != nil {
			v.file.noteReader(match[1], v.queue)
		}
	}
}

// label is a name or a path. Messages hide its variables, but programs still inherit them.
func (v value) label() string { return v.expand(true) }

// word is a number, a duration or a choice. It is no secret, and hiding it would garble messages.
func (v value) word() string { return strings.TrimSpace(v.expand(false)) }

func (v value) name() string { return v.checkName(v.label()) }

func (v value) keyAsName() string {
	if strings.Contains(v.key, "${") {
		v.fail("variables are replaced only in values, not in keys")
	}
	return v.checkName(v.key)
}

func (v value) checkName(name string) string {
	if store.CheckQueue(name) != nil {
		v.fail("a name must be 1 to %d bytes of text", store.MaxName)
	}
	return name
}

func (v value) count(limit int) int {
	// Many programs write a whole number as 5.0.
	n, err := strconv.Atoi(strings.TrimSuffix(v.word(), ".0"))
	if err != nil || n < 1 || n > limit {
		v.fail("want a whole number from 1 to %d, not %.40q", limit, v.node.Value)
		return 1
	}
	return n
}

func (v value) duration(least time.Duration) time.Duration {
	d, err := duration.Parse(v.word())
	if err != nil {
		v.fail("want a duration with its unit, such as 90s, 15m, 2h30m or 7d, not %.40q", v.node.Value)
	} else if d < least {
		v.fail("want at least %v, not %.40q", least, v.node.Value)
	}
	return max(d, least)
}

func (v value) boolean() bool {
	word := strings.ToLower(v.word())
	yes := slices.Contains([]string{"true", "yes", "on"}, word)
	if !yes && !slices.Contains([]string{"false", "no", "off"}, word) {
		v.fail("want true or false, not %.40q", v.node.Value)
	}
	return yes
}

func (v value) choice(choices ...string) string {
	word := v.word()
	if slices.Contains(choices, word) {
		return word
	}
	if closest := wording.Closest(word, choices); closest != "" {
		v.fail("unknown value %.40q; did you mean %q?", v.node.Value, closest)
	} else {
		v.fail("want %s, not %.40q", strings.Join(choices, " or "), v.node.Value)
	}
	return choices[0]
}
