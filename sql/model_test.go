package sql_test

import (
	"cmp"
	"slices"
)

// item is a job as stint.enqueue_many takes it.
type item struct {
	Queue          string `json:"queue"`
	Payload        int    `json:"payload"`
	Priority       int    `json:"priority"`
	Delay          string `json:"delay,omitempty"`
	IdempotencyKey string `json:"idempotency_key,omitempty"`
	OrderingKey    string `json:"ordering_key,omitempty"`
	Tenant         string `json:"tenant,omitempty"`
	DebounceKey    string `json:"debounce_key,omitempty"`
	UniqueKey      string `json:"unique_key,omitempty"`
	KeepEarliest   bool   `json:"keep_earliest,omitempty"`
	ExpiresIn      string `json:"expires_in,omitempty"`
	inherited      bool   // Tenant is not named, but is that of the job whose handler enqueues this one
}

// key is the one by which stint.find reaches the job.
func (it item) key() string { return cmp.Or(it.IdempotencyKey, it.DebounceKey, it.UniqueKey) }

// settings are a queue's, with zero for the default.
type settings struct {
	paused, holdOnDead              bool
	maxRunning, perTenant, maxDepth int
	group                           string
	dropHistory, dropKeys           bool
	// The settings of tenant x.
	xPaused  bool
	xRunning int
}

type job struct {
	item
	lease             lease
	state, reason     string
	attempts, crashes int
	maybeSent         bool
	open              bool // it can still be debounced
	claimed           bool // since it was enqueued or replayed
	hasTurn           bool // it has started, or is a dead letter that holds its line
	hasKey            bool
	cancelling        bool
	forced            bool // it was replayed although it may have been sent
	overtaken         bool // a later job of one of its keys has had its effect since it died
	late              bool // its expiry has passed
	forgotten         bool // retention removed its history
}

func (j *job) waiting() bool  { return j.state == "ready" || j.state == "scheduled" }
func (j *job) running() bool  { return j.state == "running" }
func (j *job) live() bool     { return j.waiting() || j.running() }
func (j *job) dead() bool     { return j.state == "dead" }
func (j *job) finished() bool { return !j.live() && !j.dead() }
func (j *job) inDoubt() bool  { return j.reason == "outcome_unknown" }

func (j *job) holdsUnique(key string) bool { return j.live() && key != "" && j.UniqueKey == key }

// model is what the guarantees say should happen. It knows nothing of lanes, parking or counters.
// Each of its queues is named after its guarantee.
type model struct {
	jobs   []*job // in id order
	queues map[string]*settings
}

func (m *model) where(keep func(*job) bool) []*job {
	return slices.DeleteFunc(slices.Clone(m.jobs), func(j *job) bool { return !keep(j) })
}

func (m *model) byID(id int64) *job {
	return m.jobs[slices.IndexFunc(m.jobs, func(j *job) bool { return j.lease.ID == id })]
}

func (m *model) clone() model {
	c := model{queues: m.queues}
	for _, j := range m.jobs {
		c.jobs = append(c.jobs, new(*j))
	}
	return c
}

// rivals are the live jobs that have this debounce key.
func (m *model) rivals(it item) []*job {
	return m.where(func(o *job) bool {
		return o.live() && o.Queue == it.Queue && it.DebounceKey != "" && o.DebounceKey == it.DebounceKey
	})
}

func (it item) clashesWith(o *job) bool {
	return it.Tenant != "" && o.Tenant != "" && it.Tenant != o.Tenant && !it.inherited && !o.inherited
}

// supersede cancels the jobs of a debounce key that wait for a further attempt and are not its newest.
func (m *model) supersede(it item) {
	rivals := slices.DeleteFunc(m.rivals(it), it.clashesWith)
	for _, o := range rivals[:max(len(rivals)-1, 0)] {
		if o.waiting() && (o.claimed || o.state == "scheduled") {
			m.finish(o, "cancelled")
		}
	}
}

// enqueue returns the job that an item stands for, or nil if its key is refused. A new one has no id yet.
func (m *model) enqueue(it item) (j *job, duplicate bool) {
	state := "ready"
	if it.Delay != "" {
		state = "scheduled"
	}
	if slices.ContainsFunc(m.rivals(it), it.clashesWith) {
		return nil, false
	}
	for _, j := range m.jobs {
		switch {
		case j.Queue != it.Queue:
		case j.hasKey && j.IdempotencyKey == it.IdempotencyKey:
			if it.clashesWith(j) || j.cancelling && j.live() || j.state == "cancelled" || j.state == "expired" {
				return nil, false
			}
			return j, true
		case j.holdsUnique(it.UniqueKey):
			if it.clashesWith(j) || j.cancelling {
				return nil, false
			}
			return j, true
		case j.waiting() && j.open && j.DebounceKey == it.DebounceKey:
			j.Payload, j.ExpiresIn = it.Payload, it.ExpiresIn
			if !it.KeepEarliest || j.state == "scheduled" {
				j.state = state
			}
			if it.Tenant != "" && (j.Tenant == "" || j.inherited) {
				j.Tenant, j.inherited = it.Tenant, it.inherited
			}
			return j, true
		}
	}
	j = &job{item: it, state: state, hasKey: it.IdempotencyKey != "", open: it.DebounceKey != ""}
	m.jobs = append(m.jobs, j)
	m.supersede(it)
	return j, false
}

// find returns the id of the job that holds a key, else of the latest in the history that had it, else 0.
func (m *model) find(queue, key string) (id int64) {
	had := m.where(func(j *job) bool { return j.Queue == queue && j.key() == key })
	for _, j := range slices.Backward(had) {
		if j.live() || j.hasKey {
			return j.lease.ID
		}
		if id == 0 && !j.forgotten {
			id = j.lease.ID
		}
	}
	return id
}

// expireLate ends the waiting jobs that are past their expiry.
func (m *model) expireLate() {
	for _, j := range m.where(func(j *job) bool { return j.late && j.waiting() }) {
		m.finish(j, "expired")
	}
}

func (m *model) overfull(queue string) bool {
	return exceeds(len(m.where(func(j *job) bool { return j.Queue == queue && j.live() })), m.queues[queue].maxDepth)
}

func exceeds(n, limit int) bool { return limit > 0 && n > limit }

// obstacle says why a job may not start now, and is empty if it may.
func (m *model) obstacle(j *job) string {
	own := m.queues[j.Queue]
	if j.state != "ready" {
		return "it is " + j.state
	}
	if own.paused {
		return "its queue is paused"
	}
	ownLimit := j.Tenant == "x" && own.xRunning > 0
	if j.Tenant == "x" && own.xPaused ||
		ownLimit && len(m.where(func(o *job) bool { return o.running() && o.Queue == j.Queue && o.Tenant == "x" })) >= own.xRunning {
		return "its tenant is held"
	}
	for _, o := range slices.DeleteFunc(m.rivals(j.item), j.clashesWith) {
		if o.running() || o.lease.ID < j.lease.ID && o.state == "ready" && !o.claimed {
			return "another job has its debounce key"
		}
	}
	shares := func(queue string) bool {
		return queue == j.Queue || own.group != "" && m.queues[queue].group == own.group
	}
	running := m.where(func(o *job) bool { return o.running() && shares(o.Queue) })
	ofTenant := m.where(func(o *job) bool { return o.running() && shares(o.Queue) && o.Tenant == j.Tenant })
	for queue, s := range m.queues {
		if shares(queue) && (exceeds(len(running)+1, s.maxRunning) || !ownLimit && exceeds(len(ofTenant)+1, s.perTenant)) {
			return "a running limit is reached"
		}
	}
	if j.OrderingKey != "" {
		line := m.where(func(o *job) bool {
			return o.Queue == j.Queue && o.OrderingKey == j.OrderingKey && (o.hasTurn || o.state == "ready")
		})
		if first := line[max(0, slices.IndexFunc(line, func(o *job) bool { return o.hasTurn }))]; first != j {
			return "it is not its turn"
		}
	}
	return ""
}

func (m *model) finish(j *job, state string) {
	j.state, j.reason, j.hasTurn = state, "", false
	j.hasKey = j.hasKey && (state == "succeeded" || j.maybeSent)
	if state == "succeeded" || j.maybeSent {
		m.overtake(j)
	}
}

// follows reports whether j is the later of two jobs that share an ordering key, or a debounce key.
func (j *job) follows(o *job) (inLine, debounced bool) {
	later := j.Queue == o.Queue && j.lease.ID > o.lease.ID
	return later && j.OrderingKey != "" && j.OrderingKey == o.OrderingKey, later && j.DebounceKey != "" && j.DebounceKey == o.DebounceKey
}

// overtake notes that a job has had its effect, or may have.
func (m *model) overtake(j *job) {
	for _, o := range m.where((*job).dead) {
		inLine, debounced := j.follows(o)
		o.overtaken = o.overtaken || inLine || debounced
	}
}

// conflicts reports whether a dead letter's replay would run it after a later job, or with a replaced payload.
func (m *model) conflicts(j *job) bool {
	return j.overtaken || slices.ContainsFunc(m.where((*job).live), func(o *job) bool {
		inLine, debounced := o.follows(j)
		return inLine && o.hasTurn || debounced
	})
}

// endAttempt ends a lease without success, and returns what became of the job.
func (m *model) endAttempt(j *job, next, reason string) string {
	cancelled := j.cancelling && reason != "outcome_unknown"
	j.cancelling = false
	if rivals := slices.DeleteFunc(m.rivals(j.item), j.clashesWith); len(rivals) > 0 && rivals[len(rivals)-1] != j && reason != "outcome_unknown" {
		cancelled = true
	}
	switch {
	case cancelled:
		m.finish(j, "cancelled")
		return "cancelled"
	case reason != "":
		j.state, j.reason, j.hasTurn = "dead", reason, m.queues[j.Queue].holdOnDead
		if j.inDoubt() {
			m.overtake(j)
		}
		return "dead"
	}
	j.state = next
	return "waiting"
}

func (m *model) crash(j *job) string {
	j.maybeSent = j.maybeSent || j.Queue != transactional
	if j.Queue == atMostOnce {
		j.attempts++
		return m.endAttempt(j, "", "outcome_unknown")
	}
	if j.crashes++; j.crashes >= 5 {
		return m.endAttempt(j, "", "crashed")
	}
	return m.endAttempt(j, "ready", "")
}

// resolve finishes a dead letter. Only its last attempt can have had an effect, unless repeats were allowed.
func (m *model) resolve(j *job) {
	j.maybeSent = j.maybeSent && (j.Queue == atLeastOnce || j.forced)
	m.finish(j, "succeeded")
}

func (m *model) prune() {
	for _, j := range m.where((*job).finished) {
		j.forgotten = j.forgotten || m.queues[j.Queue].dropHistory
		j.hasKey = j.hasKey && !m.queues[j.Queue].dropKeys
	}
}

// row is what stint.all_jobs and stint.idempotency_keys show of a job.
type row struct {
	ID                int64
	State, Reason     string
	Payload           int
	Attempts, Crashes int
	MaybeSent, HasKey bool
	Priority          int
	Tenant            string
}

func (m *model) rows() (rows []row) {
	for _, j := range m.jobs {
		if !j.forgotten {
			rows = append(rows, row{j.lease.ID, j.state, j.reason, j.Payload, j.attempts, j.crashes, j.maybeSent, j.hasKey, j.Priority, j.Tenant})
		} else if j.hasKey {
			rows = append(rows, row{ID: j.lease.ID, HasKey: true})
		}
	}
	slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(a.ID, b.ID) })
	return rows
}
