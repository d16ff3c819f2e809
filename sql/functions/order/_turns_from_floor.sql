-- A floor from the future means that the clock was set back.
--
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._turns_from_floor(of_queue text, now timestamptz) RETURNS TABLE (id bigint)
LANGUAGE sql STABLE
AS $$
    SELECT t.id FROM stint._turns AS t
    WHERE t.queue = of_queue AND t.id >= coalesce((
        SELECT f.id FROM stint._floor(of_queue, '') AS f WHERE f.until BETWEEN now AND now + interval '1 minute'), 0)
    ORDER BY t.id
$$;

COMMENT ON FUNCTION stint._turns_from_floor IS 'A queue''s turns, in order, but for any that have only just come late.';
