package main

func init() {
	register(workload{
		name:  "busy-queues",
		title: "200 busy queues",
		order: 40,
		cases: each(func(t *trial) error {
			return t.drain(backlog{jobs: t.size(drainJobs), queues: 200}, spec{}, 0)
		}, stint),
		targets: []target{faster("busy-queues/stint", 0.75, "drain/stint")},
	})
}
