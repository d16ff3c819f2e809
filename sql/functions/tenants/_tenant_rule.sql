-- Most tenants have no rule of their own, and cost two probes of small indexes. The rule is null if nothing limits
-- the tenant, and otherwise as from stint._tenant_room.
--
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._tenant_rule(of_queue text, of_tenant text, rules jsonb, now timestamptz)
RETURNS TABLE (rule jsonb)
LANGUAGE sql STABLE
AS $$
    SELECT CASE (SELECT t.paused FROM stint.tenants AS t WHERE t.queue = of_queue AND t.name = of_tenant)
        WHEN true THEN '{"room": 0, "wait": 1}'
        WHEN false THEN stint._tenant_room(of_queue, of_tenant, rules, now)
        ELSE CASE
            WHEN rules ? 'rate' OR rules ? 'break_after' AND (
                SELECT true FROM stint._failures AS f WHERE f.queue = of_queue AND f.tenant = of_tenant LIMIT 1)
            THEN stint._tenant_room(of_queue, of_tenant, rules, now)
            WHEN rules ? 'max_running' THEN jsonb_build_object('wait', 0.1, 'room', greatest(
                (rules -> 'max_running')::integer - coalesce((rules -> 'running' -> of_tenant)::integer, 0), 0))
        END
    END
    OFFSET 0
$$;

COMMENT ON FUNCTION stint._tenant_rule IS 'How many jobs of a tenant may start now. An empty name is for no tenant.';
