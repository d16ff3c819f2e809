package catalog

// A Phase says which table holds the jobs in a state.
type Phase int

// The phases.
const (
	Live     Phase = iota + 1 // stint.jobs and stint._waiting_jobs
	Dead                      // stint.dead_letters
	Finished                  // stint.finished_jobs
)

// A State is a value of stint.all_jobs.state.
type State struct {
	Name  string
	Phase Phase
	// Phrase is how the command describes such a job. The time follows, if the job is finished or scheduled.
	Phrase string
	// Color is a class of the dashboard's style sheet: good, warn, bad or second. Empty is grey.
	Color string
}

// States is in the order of the dashboard's tabs.
var States = []State{
	{"waiting", Live, "it is waiting for other jobs, or as a flow", ""},
	{"scheduled", Live, "it is scheduled to run", ""},
	{"ready", Live, "it is ready", "warn"},
	{"running", Live, "it is running", "second"},
	{"succeeded", Finished, "it succeeded", "good"},
	{"dead", Dead, "it is dead", "bad"},
	{"cancelled", Finished, "it was cancelled", ""},
	{"discarded", Finished, "it was discarded", ""},
	{"expired", Finished, "it expired", ""},
}

// StateOf returns a state's row. One that only a newer schema has gets no Phase.
func StateOf[Name ~string](name Name) State {
	for _, state := range States {
		if state.Name == string(name) {
			return state
		}
	}
	return State{Name: string(name), Phrase: "it is " + string(name)}
}

// StateNames lists every state.
func StateNames() []string {
	return namesWhere(States, func(s State) (string, bool) { return s.Name, true })
}

// LeftOut explains each cause for which a bulk action leaves a job out.
var LeftOut = map[string]string{
	"ended":        "they have ended",
	"undoes":       "they undo a flow's steps; to cancel them all the same, name their queue",
	"running":      "they are running",
	"not_finished": "they have not finished; a dead letter can be replayed",
	"erased":       "their payloads were erased",
	"rerun_before": "each has been rerun before; rerun the newer job",
	"needs_force":  "they may repeat an outside effect, so they need force",
}
