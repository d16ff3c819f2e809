-- With an equality on _head, the primary key would give this order too, and the planner might read that instead.
--
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._line_from(of_queue text, key text, started boolean, from_id bigint)
RETURNS TABLE (id bigint, tid tid, run_at timestamptz, _parked boolean, _guarantee "char")
LANGUAGE sql STABLE
AS $$
    SELECT j.id, j.ctid, j.run_at, j._parked, j._guarantee FROM stint.jobs AS j
    WHERE j.queue = of_queue AND j.ordering_key = key AND j._head BETWEEN started AND started AND j.id >= from_id
    ORDER BY j._head DESC, j.id
$$;

COMMENT ON FUNCTION stint._line_from IS 'The jobs of a line that have started, or those that have not, from an id on.';
