-- The effect succeeded, its OnSuccess failed, and meanwhile stint._rescue made the job a dead letter with an
-- unknown outcome. The outcome is now known, but the job must not count as finished with its OnSuccess undone.
CREATE OR REPLACE FUNCTION stint._unrecorded_late(job_id bigint, verdict jsonb) RETURNS text
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM FROM stint.dead_letters AS d WHERE d.id = job_id AND d.reason = 'outcome_unknown' FOR UPDATE SKIP LOCKED;
    IF FOUND THEN
        UPDATE stint.dead_letters AS d
        SET reason = 'unrecorded', result = verdict -> 'result', last_error = verdict ->> 'error',
            _cause = stint._cause(verdict ->> 'error')
        WHERE d.id = job_id;
        PERFORM stint._withdraw_follow_up(job_id), stint._track_children(ARRAY[job_id], dead => true);
        RETURN 'dead';
    END IF;
    RETURN coalesce(
        (SELECT 'busy' FROM stint.dead_letters AS d WHERE d.id = job_id AND d.reason = 'outcome_unknown'), 'lost');
END
$$;

COMMENT ON FUNCTION stint._unrecorded_late IS
    'Records the verdict unrecorded of an attempt whose lease was lost, and answers as stint._settle does.';
