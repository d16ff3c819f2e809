-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._held_lines(of_queue text) RETURNS TABLE (key text)
LANGUAGE sql STABLE
AS $$
    SELECT d.ordering_key FROM stint.dead_letters AS d WHERE d.queue = of_queue AND d.holds_line
    UNION ALL
    SELECT w.ordering_key FROM stint._waiting_jobs AS w WHERE w.queue = of_queue AND w._head
$$;

COMMENT ON FUNCTION stint._held_lines IS 'The ordering keys whose turn a dead letter or a waiting flow has.';
