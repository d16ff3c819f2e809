-- A follow-up shares its dead letter's correlation id. With none to go by, the tables are scanned.
CREATE OR REPLACE FUNCTION stint._quoting_follow_ups(correlation text) RETURNS TABLE (id bigint, job_id jsonb)
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_custom_plan
AS $$
BEGIN
    RETURN QUERY
    SELECT j.id, j.payload -> 'job_id' FROM stint.jobs AS j
    WHERE (correlation IS NULL OR j.correlation_id = correlation) AND j._follow_up AND j.payload ->> 'last_error' <> ''
    UNION ALL
    SELECT d.id, d.payload -> 'job_id' FROM stint.dead_letters AS d
    WHERE (correlation IS NULL OR d.correlation_id = correlation) AND d._follow_up AND d.payload ->> 'last_error' <> ''
    UNION ALL
    SELECT f.id, f.payload -> 'job_id' FROM stint.finished_jobs AS f
    WHERE (correlation IS NULL OR f.correlation_id = correlation)
      AND f.producer = 'stint' AND f.payload ->> 'last_error' <> '';
END
$$;

COMMENT ON FUNCTION stint._quoting_follow_ups IS 'The on_dead follow-ups that hold an error, each with its job''s id.';
