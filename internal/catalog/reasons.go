package catalog

// A Reason is a value of stint.dead_letters.reason.
type Reason struct {
	Name string
	// InDoubt means that the job may have had its effect, so that a replay or a discard needs force.
	InDoubt bool
	// Explanation is shown by the dashboard.
	Explanation string
}

// Reasons is in the order of help and menus.
var Reasons = []Reason{
	{"exhausted", false, "It failed on every attempt that it was allowed."},
	{"permanent", false, "Its handler said that trying again would not help."},
	{"undecodable", false, "Its payload does not fit the handler's type. Repair the payload, or the handler."},
	{"crashed", false, "Its worker died each time that it ran."},
	{"outcome_unknown", true, "The attempt was cut off after it may have reached the outside service. " +
		"Nobody knows yet whether its effect happened."},
	{"unrecorded", true, "Its effect happened, but recording that kept failing."},
	{"blocker_lost", false, "A job that it waited for is no longer on record, so nothing tells whether that succeeded. " +
		"A replay goes on without that job."},
	{"undone", false, "It is a flow that could never go on, and its steps have been undone. " +
		"It can be neither replayed nor resolved: discard it, and start a new one if need be."},
	{"misuse", false, "It is a flow that broke a rule or passed a limit. Nothing was undone. " +
		"Fix its code and replay it, or discard it to have it undone."},
}

// ReasonOf returns a reason's row, or the zero Reason if there is none.
func ReasonOf[Name ~string](name Name) Reason {
	for _, reason := range Reasons {
		if reason.Name == string(name) {
			return reason
		}
	}
	return Reason{}
}

// ReasonNames lists every reason.
func ReasonNames() []string {
	return namesWhere(Reasons, func(r Reason) (string, bool) { return r.Name, true })
}

// InDoubtReasons lists the reasons that are [Reason].InDoubt.
func InDoubtReasons() []string {
	return namesWhere(Reasons, func(r Reason) (string, bool) { return r.Name, r.InDoubt })
}
