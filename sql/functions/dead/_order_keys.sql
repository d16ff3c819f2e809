-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._order_keys(ordering_key text, debounce_key text, topic text) RETURNS text[]
LANGUAGE sql IMMUTABLE
AS $$
    SELECT array_remove(ARRAY['o' || ordering_key, 'd' || stint._debounce_slot(debounce_key, topic)], NULL)
$$;

COMMENT ON FUNCTION stint._order_keys IS
    'The keys, for stint._dead_keys, under which a job must not run after a later one.';
