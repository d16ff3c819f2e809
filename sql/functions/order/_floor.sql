-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._floor(of_queue text, key text) RETURNS TABLE (id bigint, until timestamptz)
LANGUAGE sql STABLE
AS $$
    SELECT f.id, f.until FROM stint._floors AS f
    WHERE f.queue = of_queue AND f.line = stint._digest(key) ORDER BY f.n DESC LIMIT 1
$$;

COMMENT ON FUNCTION stint._floor IS 'A line''s floor, if it has one. That of the empty key is for the queue''s turns.';
