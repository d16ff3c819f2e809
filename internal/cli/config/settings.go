package config

import (
	"strconv"

	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

// readSettings reads the settings that belong to no one queue.
func (f *File) readSettings(v value) {
	f.Settings = &jobs.GlobalChanges{}
	known := fields{}
	for _, setting := range catalog.GlobalSettings {
		known[setting.Name] = func(v value) { v.change(setting, f.Settings, &f.Settings.Reset) }
	}
	v.fields(known)
}

// settingFields has a key for each setting of a queue.
func (q *Queue) settingFields() fields {
	changes, known := &jobs.Changes{}, fields{}
	for _, setting := range catalog.QueueSettings {
		known[setting.Name] = func(v value) {
			q.Settings = changes
			v.change(setting, changes, &changes.Reset)
		}
	}
	known["paused"] = func(v value) {
		v.fail(`each restart would undo what an operator decided; use "stint queue pause" and "stint queue resume"`)
	}
	known["tenants"] = func(v value) {
		for _, entry := range v.entries() {
			q.Tenants = append(q.Tenants, readTenant(entry))
		}
	}
	return known
}

// A Tenant is one entry of a queue's "tenants".
type Tenant struct {
	Name     string
	Settings jobs.TenantChanges
}

func readTenant(v value) Tenant {
	t, known := Tenant{Name: v.key}, fields{}
	if store.CheckText("a tenant", t.Name, store.MaxKey) != nil {
		v.fail("a tenant's name must be 1 to 512 bytes")
	}
	for _, setting := range catalog.TenantSettings {
		known[setting.Name] = func(v value) { v.change(setting, &t.Settings, &t.Settings.Reset) }
	}
	known["paused"] = func(v value) {
		v.fail(`each restart would undo what an operator decided; use "stint tenant pause" and "stint tenant resume"`)
	}
	v.fields(known)
	return t
}

// change gives setting the value v in changes, or lists it in reset if v is null.
func (v value) change(setting catalog.Setting, changes any, reset *[]string) {
	// An empty value is null to YAML too, but more likely a mistake.
	if isNull(v.node) && v.node.Value != "" {
		*reset = append(*reset, setting.Name)
	} else {
		setting.Set(changes, v.setting(setting.Kind))
	}
}

func (v value) setting(kind catalog.Kind) any {
	switch kind {
	case catalog.Bool:
		return v.boolean()
	case catalog.Count:
		return v.count(maxCount)
	case catalog.Duration:
		return v.duration(0)
	case catalog.Rate:
		rate, _ := strconv.ParseFloat(v.word(), 64)
		if !(1e-9 <= rate && rate <= 1e9) {
			v.fail("want a number of jobs a second above zero, such as 20 or 0.5, not %.40q", v.node.Value)
		}
		return rate
	}
	name := v.name()
	if kind == catalog.Queue && name == v.queue {
		v.fail("a queue cannot follow up its own dead letters; name another")
	}
	return name
}
