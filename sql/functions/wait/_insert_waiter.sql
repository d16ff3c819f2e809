-- The list of blockers is not stored with the job. So a job with no other option is a plain one once it is released,
-- which takes the fast paths and which any worker may run.
CREATE OR REPLACE FUNCTION stint._insert_waiter(j stint.jobs) RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    blockers bigint[];
BEGIN
    SELECT ARRAY(SELECT jsonb_array_elements_text(j.options -> 'after')::bigint),
           nullif(j.options - '{after, regardless}'::text[], '{}'),
           CASE WHEN j.options ? 'regardless' THEN coalesce(j._extras, '{}') || '{"regardless": true}'
                ELSE j._extras END,
           coalesce(j.id, nextval('stint._job_ids')), coalesce(j.run_at, now), coalesce(j.created_at, now),
           coalesce(j._bytes, octet_length(j.payload::text)), coalesce(j.priority, 0),
           stint._lane(j.priority, j.tenant), j.possible_duplicate IS TRUE, j._follow_up IS TRUE, j._head IS TRUE,
           false, 0, 0
    INTO blockers, j.options, j._extras, j.id, j.run_at, j.created_at, j._bytes, j.priority, j._lane,
         j.possible_duplicate, j._follow_up, j._head, j._parked, j.attempts, j.crashes;

    IF j.options IS NOT NULL THEN
        PERFORM stint._on_enqueue(j);
    END IF;
    PERFORM stint._start_waiting(j, blockers);
    RETURN j.id;
END
$$;

COMMENT ON FUNCTION stint._insert_waiter IS 'stint._insert_job for a job that has the option after.';
