CREATE OR REPLACE FUNCTION stint._all_due(
    queue text, lane smallint, from_run_at timestamptz, now timestamptz, most integer, rules jsonb
) RETURNS tid[]
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
DECLARE
    tids tid[];
    tenants text[];
BEGIN
    SELECT coalesce(array_agg(d.ctid), '{}'), array_agg(d.tenant) INTO tids, tenants
    FROM (SELECT j.ctid, j.tenant FROM stint.jobs AS j
          WHERE j.queue = queue AND j._lane = lane AND j.run_at BETWEEN from_run_at AND now
            AND NOT j._parked AND j._lease_token IS NULL
          ORDER BY j.run_at, j.id LIMIT most + 1) AS d;
    IF cardinality(tids) > most THEN
        RETURN NULL;
    ELSIF rules IS NOT NULL THEN
        IF EXISTS (SELECT FROM (SELECT t, count(*) AS jobs FROM unnest(tenants) AS t GROUP BY t) AS c,
                               stint._tenant_rule(queue, c.t, rules, now) AS r
                   WHERE c.jobs > (r.rule -> 'room')::integer OR r.rule ? 'try_at') THEN
            RETURN NULL;
        END IF;
    END IF;
    RETURN tids;
END
$$;

COMMENT ON FUNCTION stint._all_due IS
    'The due jobs of a lane with tenants, unlocked. Null if there are more than most, or more than a tenant may start.';
