package jobs

import "encoding/json"

// FollowUp is the payload of the job that a queue's on_dead setting enqueues for each of its dead
// letters. That job has the dead letter's correlation id and tenant, and [Get] has the rest.
//
//	var refunds = jobs.NewQueue[jobs.FollowUp]("refunds")
type FollowUp struct {
	JobID     int64  `json:"job_id"`
	Queue     string `json:"queue"`
	Reason    Reason `json:"reason"`
	LastError string `json:"last_error"`
	// MayHaveHadEffect is false only if no attempt can have had an effect outside the database.
	// Otherwise ask the outside service before making up for the job.
	MayHaveHadEffect bool `json:"may_have_had_effect"`
}

// UnmarshalJSON sets MayHaveHadEffect if the payload does not say, as that of an earlier release does not.
func (f *FollowUp) UnmarshalJSON(text []byte) error {
	type fields FollowUp
	f.MayHaveHadEffect = true
	return json.Unmarshal(text, (*fields)(f))
}
