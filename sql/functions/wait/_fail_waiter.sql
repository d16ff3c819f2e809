CREATE OR REPLACE FUNCTION stint._fail_waiter(j stint.jobs, blocker_id bigint, lost boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql
SET TimeZone = 'UTC'
AS $$
DECLARE
    state text := (SELECT f.state FROM stint._blocker_facts AS f WHERE f.id = blocker_id LIMIT 1);
    why text := format('job %s, which it waited for, %s', blocker_id, CASE
        WHEN lost THEN 'is no longer on record, so nothing tells whether it succeeded'
        WHEN state = 'expired' THEN 'expired' ELSE 'was ' || state END);
BEGIN
    j.errors := coalesce(j.errors, '[]')
        || jsonb_build_object('attempt', j.attempts + 1, 'kind', 'blocker', 'error', why, 'at', clock_timestamp());
    IF lost THEN
        PERFORM stint._bury(j, 'blocker_lost', NULL, NULL);
    ELSE
        PERFORM stint._finish(j, 'cancelled', NULL);
        INSERT INTO stint.audit_log (action, queue, job_id, note, details)
        VALUES ('cancel', j.queue, j.id, why, jsonb_build_object('blocker_id', blocker_id));
    END IF;
END
$$;

COMMENT ON FUNCTION stint._fail_waiter IS
    'Cancels a job whose blocker will never succeed, or makes a dead letter of one whose blocker is lost. '
    'The caller has deleted it.';
