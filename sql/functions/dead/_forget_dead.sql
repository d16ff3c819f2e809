CREATE OR REPLACE FUNCTION stint._forget_dead(ids bigint[]) RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
    gone record;
BEGIN
    -- A locked row is being deleted by an open transaction that cancels the follow-up.
    DELETE FROM stint._follow_ups AS f WHERE f.job_id = ANY (ARRAY(
        SELECT l.job_id FROM stint._follow_ups AS l
        WHERE l.job_id = ANY (ids) AND l.succeeded_at IS NULL FOR UPDATE SKIP LOCKED));
    FOR gone IN
        WITH deleted AS (
            DELETE FROM stint._dead_keys AS k WHERE k.job_id = ANY (ids) AND NOT k.overtakes RETURNING k.queue, k.key
        )
        SELECT DISTINCT * FROM deleted
    LOOP
        -- The row of a job that overtook is needed only while an older dead letter has its key.
        DELETE FROM stint._dead_keys AS k
        WHERE k.queue = gone.queue AND k.key = gone.key AND k.overtakes AND k.job_id <= coalesce((
            SELECT min(d.job_id) FROM stint._dead_keys AS d
            WHERE d.queue = gone.queue AND d.key = gone.key AND NOT d.overtakes), 9223372036854775807);
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._forget_dead IS 'Removes what stint._bury noted of jobs that are no longer dead letters.';
