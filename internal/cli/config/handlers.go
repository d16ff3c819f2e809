package config

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/stintq/stint/internal/cli/handler"
	"github.com/stintq/stint/internal/engine/job"
)

var kinds = []string{"sql", "http", "command"}

// handlersOf says which kinds of handler each key goes with.
var handlersOf = map[string][]string{
	"sql": {"sql"}, "batch": {"sql"}, "in_order": {"sql"}, "isolation": {"sql"},
	"http": {"http"}, "headers": {"http"}, "secret": {"http"}, "retry_statuses": {"http"}, "permanent_statuses": {"http"},
	"discard_statuses": {"http"}, "with_blockers": {"http", "command"},
	"command": {"command"}, "env": {"command"}, "dir": {"command"}, "discard_exit_codes": {"command"}, "keep_logs": {"command"},
	"guarantee": kinds, "max_attempts": kinds, "timeout": kinds, "concurrency": kinds, "backoff": kinds, "schema": kinds, "rank": kinds,
}

const missingGuarantee = `%q needs a guarantee. After a crash or a timeout nobody knows whether the job had its effect, so choose:
  guarantee: at-least-once   runs it again; right when a loss is worse than a duplicate (a password reset)
  guarantee: at-most-once    leaves it for a person to decide; right when a duplicate is worse (a payout)
  guarantee: transactional   commits once; right when the effect is in this database, and its transaction calls stint.acknowledge`

// handlerKeys is those of a queue's keys that are in handlersOf.
type handlerKeys map[string]value

func (keys handlerKeys) read(kind string) Kind {
	switch kind {
	case "sql":
		return keys.sql()
	case "http":
		return keys.http()
	}
	return keys.command()
}

func (keys handlerKeys) guarantee() handler.Guarantee {
	if v := keys["guarantee"]; v.given() {
		return handler.Guarantee(v.choice("at-least-once", "at-most-once", "transactional"))
	}
	return ""
}

func (keys handlerKeys) blockers() *handler.Blockers {
	v := keys["with_blockers"]
	if !v.given() || !v.boolean() {
		return nil
	}
	v.file.blockers = cmp.Or(v.file.blockers, &handler.Blockers{})
	return v.file.blockers
}

func (keys handlerKeys) sql() *handler.SQL {
	v := keys["sql"]
	h := &handler.SQL{Statement: v.parsedStatement(), Secrets: v.file.Secrets}
	if v := keys["batch"]; v.given() {
		h.Batch = v.count(job.MaxBatchSize)
	}
	if v := keys["guarantee"]; v.given() && v.word() != "transactional" {
		v.fail(`"sql" is always transactional, so its effect commits exactly once; remove this line`)
	}
	return h
}

func (v value) parsedStatement() handler.Statement {
	statement, err := handler.ParseStatement(v.statement())
	if err != nil {
		v.fail("%v", err)
	}
	return statement
}

var variableName = regexp.MustCompile(`^[^=\x00]+$`)

func (keys handlerKeys) command() *handler.Command {
	v := keys["command"]
	h := &handler.Command{Dir: v.dir, Guarantee: keys.guarantee(), Blockers: keys.blockers(), Secrets: v.file.Secrets}
	if v := keys["dir"]; v.given() {
		h.Dir = beside(v.dir, v.label())
		if info, err := os.Stat(h.Dir); err != nil || !info.IsDir() {
			v.fail("there is no folder %s", h.Dir)
		}
	}
	if v := keys["env"]; v.given() {
		for _, entry := range v.entries() {
			if !variableName.MatchString(entry.key) {
				entry.fail("this cannot be the name of an environment variable")
			}
			h.Env = append(h.Env, entry.key+"="+entry.text())
		}
	}
	if v := keys["discard_exit_codes"]; v.given() {
		for _, item := range v.items() {
			h.DiscardCodes = append(h.DiscardCodes, item.count(255))
		}
	}
	h.Args = v.arguments()
	if len(h.Args) == 0 || h.Args[0] == "" {
		v.fail("want a program and its arguments, such as [./thumbnail.sh, --small]")
		return h
	}
	h.Args[0] = v.program(h.Args[0], h.Dir)
	return h
}

// program finds name as a shell would, if it ran in dir.
func (v value) program(name, dir string) string {
	path, where := name, "in PATH; for one beside this file, write ./"+name
	if filepath.Base(name) != name {
		path, where = beside(dir, name), "in "+dir
	}
	found, err := exec.LookPath(path)
	switch {
	case err == nil:
	case errors.Is(err, os.ErrPermission):
		v.fail("%s may not be run; try chmod +x", path)
	case v.node.Kind == yaml.ScalarNode && strings.Contains(name, " "):
		v.fail("there is no shell to split this into words; write a list, such as [./thumbnail.sh, --small]")
	case filepath.IsAbs(name):
		v.fail("there is no program %q", name)
	default:
		v.fail("there is no program %q %s", name, where)
	}
	return found
}

func beside(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
