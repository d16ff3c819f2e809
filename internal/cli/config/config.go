// Package config reads the file that "stint work" runs from. It reports every mistake at once, each
// with its line and key, and needs no database.
package config

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/stintq/stint/internal/cli/handler"
	"github.com/stintq/stint/internal/cli/input"
	"github.com/stintq/stint/internal/secret"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/schedule"
	"github.com/stintq/stint/worker"
)

// A File is a valid configuration.
type File struct {
	Path string
	// Name is the source under which its schedules are declared. A file with none has no schedules.
	Name          string
	Worker        worker.Config
	Queues        []Queue
	Schedules     []schedule.Schedule
	Subscriptions []jobs.Subscription
	// Settings is nil if the file gives none that belong to no one queue.
	Settings *jobs.GlobalChanges
	// Secrets has what the file took from the environment.
	Secrets *secret.Set

	// blockers is nil unless a queue has with_blockers.
	blockers *handler.Blockers
	// readers has, for each variable that may hold a secret, the queues that read it.
	readers map[string]map[string]bool
}

// Load reads the file at path, with ${NAME} taken from the environment. Mistakes in it are [Problems].
func Load(path string) (*File, error) {
	text, err := readLimited(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text, os.LookupEnv)
}

func readLimited(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxBytes+1))
	if len(text) > maxBytes {
		return nil, fmt.Errorf("%s is over the limit of 1 MiB", path)
	}
	return text, err
}

// decode returns a file's bytes as UTF-8.
func decode(path string, saved []byte) ([]byte, error) {
	text, err := io.ReadAll(input.NewReader(bytes.NewReader(saved)))
	if mistake := input.CheckText(text); mistake != nil {
		return nil, Problems{{File: path, Line: mistake.Line, Message: mistake.Message}}
	}
	return text, err
}

// Parse is [Load] for text that was read from path. Programs and schemas are looked for beside it.
func Parse(path string, text []byte, lookupEnv func(string) (string, bool)) (*File, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	f := &File{Path: path, Secrets: &secret.Set{}, readers: map[string]map[string]bool{}}
	if text, err = decode(path, text); err != nil {
		return nil, err
	}
	r := &reader{file: f, source: newSource(text), dir: dir, lookupEnv: lookupEnv}
	root, problem := parseYAML(path, text, r.source)
	if problem != nil {
		return nil, Problems{problem}
	}
	f.read(value{reader: r, node: root, line: root.Line})
	if len(r.problems) > 0 {
		slices.SortStableFunc(r.problems, func(a, b *Problem) int { return a.Line - b.Line })
		return nil, r.problems
	}
	return f, nil
}

func (f *File) read(root value) {
	var schedules value
	root.fields(fields{
		"name":     func(v value) { f.Name = v.name() },
		"worker":   f.readWorker,
		"settings": f.readSettings,
		"queues": func(v value) {
			for _, entry := range v.entries() {
				f.Queues = append(f.Queues, readQueue(entry))
			}
		},
		"schedules": func(v value) {
			schedules = v
			for _, entry := range v.entries() {
				f.Schedules = append(f.Schedules, readSchedule(entry))
			}
		},
		"subscriptions": func(v value) {
			for _, topic := range v.entries() {
				name := topic.keyAsName()
				for _, queue := range topic.items() {
					f.Subscriptions = append(f.Subscriptions, jobs.Subscription{Topic: name, Queue: queue.name()})
				}
			}
		},
	})
	if len(root.problems) == 0 && len(f.Handlers()) == 0 {
		root.fail(`no queue has a handler; under "queues", name one and give it "sql", "http" or "command"`)
	}
	// No default is safe: services share file names, and paths and queues change between deploys.
	if len(root.problems) == 0 && len(f.Schedules) > 0 && f.Name == "" {
		schedules.fail(`a file with schedules must say whose they are: at the top, add a line such as "name: billing", which no other service on this database has`)
	}
}

func (f *File) readWorker(v value) {
	v.fields(fields{
		"concurrency":    func(v value) { f.Worker.Concurrency = v.count(maxCount) },
		"lease":          func(v value) { f.Worker.Lease = v.duration(100 * time.Millisecond) },
		"shutdown_grace": func(v value) { f.Worker.ShutdownGrace = v.duration(time.Millisecond) },
		"poll_only":      func(v value) { f.Worker.PollOnly = v.boolean() },
	})
}

// Handlers returns a handler for each queue that has one.
func (f *File) Handlers() []worker.Handler {
	var handlers []worker.Handler
	for _, q := range f.Queues {
		if q.Kind != nil {
			handlers = append(handlers, q.Kind.Handler(q.Name, q.options...))
		}
	}
	return handlers
}

const (
	// sharedConnections serves the sql queues that state no concurrency. More rarely helps, and a
	// server allows 100 by default.
	sharedConnections  = 10
	defaultConcurrency = 100
	// lookupConnections serves the queues that look up an endpoint or blockers, each for a moment.
	lookupConnections = 2
)

// Connections is the size of pool that the file needs. Only sql handlers hold a connection, and the
// worker leaves one free, which serves schedules and metrics.
func (f *File) Connections() int {
	stated, shared, lookups := 0, 0, 0
	for _, q := range f.Queues {
		if _, ok := q.Kind.(*handler.Endpoints); ok || f.blockers != nil {
			lookups = lookupConnections
		}
		if _, ok := q.Kind.(*handler.SQL); !ok {
			continue
		}
		if stated += q.concurrency; q.concurrency == 0 {
			shared = sharedConnections
		}
	}
	slots := f.Worker.Concurrency
	if slots == 0 {
		slots = defaultConcurrency
	}
	return max(min(stated+shared, slots), 1) + 1 + lookups
}
