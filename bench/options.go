package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

type options struct {
	only, systems      []string
	rounds, longRounds int
	scale              float64
	uncapped           bool
	overrides          map[string]settings
	commit, node       string
	profile, json, svg string
}

func parseOptions(args []string) (*options, error) {
	o := &options{overrides: map[string]settings{}}
	var workloadNames, systemNames []string
	for _, w := range workloads {
		workloadNames = append(workloadNames, w.name)
	}
	for _, s := range systems {
		systemNames = append(systemNames, s.name)
	}

	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	quick := flags.Bool("quick", false, "every workload, small and once: -scale 0.02 -rounds 1")
	flags.Func("only", "run these `workloads`: "+strings.Join(workloadNames, ", "), listOf(workloadNames, &o.only))
	flags.Func("systems", "run these `systems`: "+strings.Join(systemNames, ", "), listOf(systemNames, &o.systems))
	flags.IntVar(&o.rounds, "rounds", 3, "how many times to run each case")
	flags.IntVar(&o.longRounds, "long-rounds", 1, "in how many of those rounds the long workloads run")
	flags.Float64Var(&o.scale, "scale", 1, "multiply sizes and times by this")
	flags.BoolVar(&o.uncapped, "uncapped", false, "let the peers finish their drains, however long that takes")
	flags.Func("set", "change workers' `settings`, as in river.concurrency=500,river.pool=8; also batch and processes", o.override)
	flags.StringVar(&o.commit, "commit", "", "compare this tree with that `commit`; by default alone, on "+commitWorkloads)
	flags.StringVar(&o.node, "node", "", "the Node `program`; by default, what node/install.sh finds")
	flags.StringVar(&o.profile, "profile", "", "write the stint worker's CPU profile and each case's top statements into this `directory`")
	flags.StringVar(&o.json, "json", "", "write the raw results to this `file`")
	flags.StringVar(&o.svg, "svg", "", "draw the old-snapshot curves in this `file`")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	preset := func(scale float64, rounds int) {
		if !given["scale"] {
			o.scale = scale
		}
		if !given["rounds"] {
			o.rounds = rounds
		}
	}
	if o.commit != "" {
		preset(commitScale, commitRounds)
		if !given["only"] {
			o.only = strings.Split(commitWorkloads, ",")
		}
	}
	if *quick {
		preset(0.02, 1)
	}
	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q; to choose a workload, pass -only", flags.Arg(0))
	case o.rounds < 1 || !(o.scale > 0):
		return nil, errors.New("-rounds and -scale must be above zero")
	case len(o.plan(1)) == 0:
		return nil, errors.New("those workloads have no case for those systems; note that stint-defaults is a system of its own")
	}
	return o, nil
}

func listOf(known []string, into *[]string) func(string) error {
	return func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			if !slices.Contains(known, name) {
				return fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
			}
			*into = append(*into, name)
		}
		return nil
	}
}

func (o *options) override(list string) error {
	for item := range strings.SplitSeq(list, ",") {
		key, text, _ := strings.Cut(item, "=")
		name, knob, _ := strings.Cut(key, ".")
		s := o.overrides[name]
		field := map[string]*int{"concurrency": &s.Concurrency, "pool": &s.Pool, "batch": &s.Batch, "processes": &s.Processes}[knob]
		value, err := strconv.Atoi(text)
		if findSystem(name) == nil || field == nil || err != nil || value < 1 {
			return fmt.Errorf("%q is not like river.concurrency=500", item)
		}
		*field = value
		o.overrides[name] = s
	}
	return nil
}

// plan lists a round's cases in order. A chosen workload brings the cases that its targets compare with.
func (o *options) plan(round int) []caseID {
	chosen := func(list []string, name string) bool { return len(list) == 0 || slices.Contains(list, name) }
	wanted := map[caseID]bool{}
	for _, w := range workloads {
		if !chosen(o.only, w.name) || (w.long && round > o.longRounds) {
			continue
		}
		for _, c := range w.cases {
			wanted[w.id(c)] = true
		}
		for _, t := range w.targets {
			for _, id := range t.against {
				wanted[id] = true
			}
		}
	}
	var plan []caseID
	for _, w := range workloads {
		for _, c := range w.cases {
			if wanted[w.id(c)] && chosen(o.systems, c.system.name) && (o.commit == "" || len(o.systems) > 0 || w.leadsFor(c)) {
				plan = append(plan, w.id(c))
			}
		}
	}
	if o.commit != "" {
		return withTwins(plan, round)
	}
	return plan
}

func (o *options) needsNode() bool {
	return slices.ContainsFunc(o.plan(1), func(id caseID) bool {
		_, c := findCase(id)
		return c.system.open == nil
	})
}
