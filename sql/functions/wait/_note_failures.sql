-- The note is left whether or not the job has a waiter, since that waiter's enqueue may be uncommitted.
CREATE OR REPLACE FUNCTION stint._note_failures(ids bigint[], dead boolean) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    WITH watches AS (
        DELETE FROM stint._watches AS w WHERE w.job_id = ANY (ids)
    ), alarms AS (
        DELETE FROM stint._wait_notes AS n WHERE n.ctid = ANY (ARRAY(
            SELECT l.ctid FROM stint._wait_notes AS l
            WHERE l.kind = 'alarm' AND l.job_id = ANY (ids) FOR UPDATE SKIP LOCKED))
    )
    INSERT INTO stint._wait_notes (kind, job_id, died_at, queue)
    SELECT 'ended', i.id, CASE WHEN dead THEN clock_timestamp() END,
           (SELECT '' FROM stint._blockers AS e WHERE e.blocker_id = i.id LIMIT 1)
    FROM unnest(ids) AS i (id);
END
$$;

COMMENT ON FUNCTION stint._note_failures IS
    'For jobs that ended without succeeding: drops what they waited for, and has their own waiters told.';
