CREATE OR REPLACE FUNCTION stint._held_flows() RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
BEGIN
    RETURN (
        SELECT coalesce(json_agg(h), '[]') FROM (
            SELECT w.id, w.queue, min(c.child_id) AS dead_id, w._extras ? 'undoing' AS undoing,
                   count(*) OVER (PARTITION BY w.queue) AS flows,
                   row_number() OVER (PARTITION BY w.queue ORDER BY w.id) AS n
            FROM stint._children AS c JOIN stint._waiting_jobs AS w ON w.id = c.flow_id
            WHERE c.state = 'dead' AND CASE
                WHEN w._extras ? 'undoing' THEN c.reason = 'outcome_unknown' OR c.n = 0 AND c.reason <> 'unrecorded'
                ELSE c.answered_at IS NULL AND c.step = ANY ((
                    SELECT s.awaits FROM stint._steps AS s
                    WHERE s.job_id = w.id AND s.seq = (w._extras -> 'awaits')::integer)::integer[]) END
            GROUP BY w.id ORDER BY w.id) AS h
        WHERE h.n <= 5);
END
$$;

COMMENT ON FUNCTION stint._held_flows IS
    'The five oldest flows of each queue that wait for a dead child or a dead undo job, and how many do. '
    'Access: reader.';
