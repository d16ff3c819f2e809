CREATE OR REPLACE FUNCTION stint._all_due(
    queue text, lane smallint, from_run_at timestamptz, now timestamptz, most integer, rules jsonb,
    OUT tids tid[], OUT rooms jsonb
)
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
DECLARE
    tenants text[];
BEGIN
    SELECT coalesce(array_agg(d.ctid), '{}'), coalesce(array_agg(d.tenant), '{}') INTO tids, tenants
    FROM (SELECT j.ctid, j.tenant FROM stint.jobs AS j
          WHERE j.queue = queue AND j._lane = lane AND j.run_at BETWEEN from_run_at AND now
            AND NOT j._parked AND j._lease_token IS NULL
          ORDER BY j.run_at, j.id LIMIT most + 1) AS d;
    IF cardinality(tids) > most THEN
        tids := NULL;
    ELSIF rules IS NOT NULL THEN
        rooms := stint._rooms(queue, tenants, rules, now);
        IF EXISTS (SELECT FROM unnest(tenants) AS t GROUP BY t
                   HAVING count(*) > (rooms -> t -> 'room')::integer OR rooms -> t ? 'try_at') THEN
            tids := NULL;
        END IF;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._all_due IS
    'The due jobs of a lane with tenants, unlocked. Null if there are more than most, or more than a tenant may start.';
