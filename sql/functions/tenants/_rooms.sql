-- Most tenants have no rule of their own, and cost a probe of one or two small indexes.
CREATE OR REPLACE FUNCTION stint._rooms(queue text, tenants text[], rules jsonb, now timestamptz) RETURNS jsonb
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
BEGIN
    RETURN (
        SELECT coalesce(jsonb_object_agg(r.tenant, r.rule), '{}') FROM (
            SELECT s.tenant, CASE
                WHEN bool_or(s.paused) THEN '{"room": 0, "wait": 1}'
                WHEN count(s.paused) > 0 OR rules ? 'rate' THEN stint._tenant_room(queue, s.tenant, rules, now)
                ELSE jsonb_build_object('wait', 0.1, 'room', greatest(
                    (rules -> 'max_running')::integer - coalesce((rules -> 'running' -> s.tenant)::integer, 0), 0))
                END AS rule
            FROM (SELECT t.name AS tenant, t.paused FROM stint.tenants AS t
                  WHERE t.queue = queue AND t.name = ANY (tenants)
                  UNION ALL
                  SELECT f.tenant, false FROM stint._failures AS f
                  WHERE rules ? 'break_after' AND f.queue = queue AND f.tenant = ANY (tenants)
                  UNION ALL
                  SELECT unnest(tenants), NULL WHERE rules ?| '{rate, max_running}') AS s
            GROUP BY s.tenant) AS r);
END
$$;

COMMENT ON FUNCTION stint._rooms IS
    'For those of the tenants that have a rule, what stint._tenant_room says, by name. An empty name is for no tenant.';
