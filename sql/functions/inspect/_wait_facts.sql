CREATE OR REPLACE FUNCTION stint._wait_facts(of_id bigint) RETURNS jsonb
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
DECLARE
    facts jsonb := '{}';
BEGIN
    IF EXISTS (SELECT FROM stint._blockers AS e WHERE e.job_id = of_id) THEN
        SELECT jsonb_build_object('blockers', jsonb_object_agg(c.state, c.jobs),
                                  'regardless', stint._extras_of(of_id) ? 'regardless')
        INTO facts
        FROM (SELECT b.state, count(*) AS jobs FROM stint.blockers AS b WHERE b.job_id = of_id GROUP BY b.state) AS c;
    END IF;
    IF EXISTS (SELECT FROM stint._blockers AS e WHERE e.blocker_id = of_id) THEN
        facts := facts || jsonb_build_object(
            'waiters', (SELECT count(*) FROM stint._blockers AS e WHERE e.blocker_id = of_id),
            'waiter_ids', ARRAY(
                SELECT e.job_id FROM stint._blockers AS e WHERE e.blocker_id = of_id ORDER BY e.job_id LIMIT 10));
    END IF;
    RETURN facts || coalesce((
        SELECT jsonb_strip_nulls(jsonb_build_object(
            'awaits', w._extras -> 'awaits',
            'undoing', coalesce(w._extras -> 'undoing' -> 'state', w._extras -> 'undoing' -> 'reason')))
        FROM stint._waiting_jobs AS w WHERE w.id = of_id), '{}');
END
$$;

COMMENT ON FUNCTION stint._wait_facts IS
    'A job''s blockers counted by state, its waiters, and what it waits for as a flow, as fields for stint._get.';
