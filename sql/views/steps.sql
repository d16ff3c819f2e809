CREATE OR REPLACE VIEW stint.steps AS
SELECT s.job_id, s.seq, s.name, s.kind, s.state, s.result, s.outcome ->> 'error' AS error, s.started_at, s.finished_at,
       s.deadline, s.signals, s.outcome ->> 'winner' AS winner, s.child_id, s.children, s.undo_queue,
       nullif(s.undo_id, 0) AS undo_id,
       CASE WHEN s.undo_id = 0 THEN 'skipped'
            ELSE (SELECT c.state FROM stint._children AS c WHERE c.child_id = s.undo_id) END AS undo_state
FROM stint._steps AS s;

COMMENT ON VIEW stint.steps IS
    'The steps of each flow. They can be read for as long as the flow can. Access: producer, reader.';
COMMENT ON COLUMN stint.steps.job_id IS 'The flow.';
COMMENT ON COLUMN stint.steps.seq IS 'The order in which the flow reached its steps, from 1.';
COMMENT ON COLUMN stint.steps.name IS 'What the flow''s code calls it.';
COMMENT ON COLUMN stint.steps.kind IS 'step, at_least_once, call, start, call_many, sleep, await or first.';
COMMENT ON COLUMN stint.steps.state IS
    'done, begun (an outside call with no result yet), waiting, failed, timed_out or erased.';
COMMENT ON COLUMN stint.steps.result IS 'What it returned, its child''s result, or the payload of its signal.';
COMMENT ON COLUMN stint.steps.error IS 'The last error of its first child that failed.';
COMMENT ON COLUMN stint.steps.started_at IS 'When the flow reached it.';
COMMENT ON COLUMN stint.steps.finished_at IS 'When it had its outcome.';
COMMENT ON COLUMN stint.steps.deadline IS 'When its sleep ends, or its wait times out.';
COMMENT ON COLUMN stint.steps.signals IS 'The names of the signals that it waits or waited for.';
COMMENT ON COLUMN stint.steps.winner IS 'The name of the signal, or of the child''s step, that ended its wait.';
COMMENT ON COLUMN stint.steps.child_id IS 'The job that it started, or the first of them.';
COMMENT ON COLUMN stint.steps.children IS 'How many jobs it started.';
COMMENT ON COLUMN stint.steps.undo_queue IS 'The queue of the job that undoes it, if it has one.';
COMMENT ON COLUMN stint.steps.undo_id IS 'That job, once it is enqueued.';
COMMENT ON COLUMN stint.steps.undo_state IS
    'live, dead or how that job finished; skipped if the step had no effect to undo.';
