-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._rivals(of_queue text, open_slot text, of_tenant text) RETURNS SETOF stint.jobs
LANGUAGE sql STABLE
AS $$
    SELECT * FROM stint.jobs AS r
    WHERE r.queue = of_queue AND r._open_debounce >= open_slot AND r._open_debounce < open_slot || E'\x1ft'
      AND (r._open_debounce = open_slot OR starts_with(r._open_debounce, open_slot || E'\x1fs'))
      AND (stint._named_tenant(r.tenant, r._extras) <> of_tenant) IS NOT TRUE
$$;

COMMENT ON FUNCTION stint._rivals IS
    'The live jobs of one debounce key, given its open stint._debounce_slot and a stint._named_tenant.';
