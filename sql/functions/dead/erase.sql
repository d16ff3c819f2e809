CREATE OR REPLACE FUNCTION stint.erase(id bigint, note text DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    state text COLLATE "C";
    queue text COLLATE "C";
    correlation text COLLATE "C";
    found_in record;
    follow_ups bigint[];
BEGIN
    -- The job may be moving between tables, so look until it is caught in one.
    LOOP
        INSERT INTO stint.audit_log (action, queue, job_id, note, details)
        SELECT 'discard', d.queue, id, note, jsonb_build_object('reason', d.reason)
        FROM stint.dead_letters AS d WHERE d.id = id FOR UPDATE;
        state := stint._state(id);
        IF stint._is_live(state) THEN
            RETURN 'not_finished';
        END IF;
        found_in := stint._erase(ARRAY[id]);
        EXIT WHEN state IS NULL OR found_in.erased <> '{}';
    END LOOP;

    SELECT f.queue, coalesce(f.correlation_id, f.id::text) INTO queue, correlation
    FROM stint.finished_jobs AS f WHERE f.id = id;
    queue := coalesce(queue, (SELECT o.queue FROM stint._outcomes AS o WHERE o.job_id = id));
    -- The copies may outlive the job's own history.
    follow_ups := ARRAY(SELECT f.id FROM stint._quoting_follow_ups(correlation) AS f WHERE f.job_id = to_jsonb(id));
    IF state IS NULL AND NOT found_in.copied AND follow_ups = '{}' THEN
        RETURN 'not_found';
    END IF;
    -- stint._erase_at_commit scrubs the follow-ups that this lists.
    INSERT INTO stint.audit_log (action, queue, job_id, note, details)
    VALUES ('erase', queue, id, note,
            CASE WHEN follow_ups <> '{}' THEN jsonb_build_object('follow_ups', follow_ups) END);
    RETURN 'erased';
END
$$;

COMMENT ON FUNCTION stint.erase IS
    'Scrubs a finished or dead job''s payload, errors, metadata, checkpoint, logs and result everywhere. '
    'A dead letter is discarded. The idempotency key is kept and still deduplicates. '
    'Returns erased, not_finished or not_found. Access: operator.';
