-- A tenant that has no room may have jobs at every priority. This passes over such a lane for far less than a pick.
CREATE OR REPLACE FUNCTION stint._only_held(queue text, cursor jsonb, now timestamptz, rooms jsonb) RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
DECLARE
    priority smallint := (cursor -> 'lane')::integer >> 1;
    from_run_at timestamptz := cursor ->> 'run_at';
    tenant text := '';
BEGIN
    FOR step IN 1 .. 10 LOOP
        SELECT j.tenant INTO tenant FROM stint.jobs AS j
        WHERE j.queue = queue AND j.priority = priority AND j.tenant > tenant AND j.run_at BETWEEN from_run_at AND now
          AND NOT j._parked
        ORDER BY j.tenant LIMIT 1;
        EXIT WHEN (rooms -> tenant -> 'room' = '0') IS NOT TRUE;
    END LOOP;
    RETURN tenant IS NULL;
END
$$;

COMMENT ON FUNCTION stint._only_held IS 'Whether all due jobs of a lane are of a few tenants that have no room.';
