CREATE OR REPLACE FUNCTION stint._supersede(queue text, open_slot text, tenant text) RETURNS void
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
        WHERE l.id = ANY (array_remove(ids, newest)) AND l._guarantee IS NOT NULL AND l._lease_token IS NULL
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
