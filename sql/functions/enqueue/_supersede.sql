-- After a move, a key may have two jobs that were never claimed, and either may hold the newer payload. Only a job
-- that was just enqueued is sure to be newer than both. They then run before it if they are due, and else not at all.
CREATE OR REPLACE FUNCTION stint._supersede(
    queue text, open_slot text, tenant text, just_enqueued boolean DEFAULT false
) RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    ids bigint[] := ARRAY(SELECT r.id FROM stint._rivals(queue, open_slot, tenant) AS r);
    newest bigint := (SELECT max(i) FROM unnest(ids) AS i);
    j stint.jobs;
BEGIN
    FOR j IN
        SELECT * FROM stint.jobs AS l
        WHERE l.id = ANY (array_remove(ids, newest)) AND l._lease_token IS NULL
          AND (l._guarantee IS NOT NULL OR just_enqueued AND l.run_at > clock_timestamp())
        FOR UPDATE SKIP LOCKED
    LOOP
        DELETE FROM stint.jobs AS l WHERE l.id = j.id;
        PERFORM stint._finish(j, 'cancelled', NULL);
        INSERT INTO stint.audit_log (action, queue, job_id, note, details)
        VALUES ('cancel', j.queue, j.id, format('job %s has a newer payload', newest),
                jsonb_build_object('replaced_by', newest));
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._supersede IS
    'Cancels the jobs of a debounce key that wait for a further attempt, if the key has a newer job.';
