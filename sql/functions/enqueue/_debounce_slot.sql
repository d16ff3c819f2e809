-- A key's open slot belongs to the one job that a debounce may still replace. Once a job is past
-- that it has a slot of its own, just after the open one in the index, where stint._rivals finds it.
-- The parts are joined by the control character "unit separator", which is escaped within them.
--
-- Plain SQL with no settings of its own, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._debounce_slot(key text, topic text, closed_id bigint DEFAULT NULL) RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT replace(key, E'\x1f', E'\x1fu')
        || coalesce(E'\x1ft' || replace(topic, E'\x1f', E'\x1fu'), '')
        || coalesce(E'\x1fs' || closed_id::text, '')
$$;

COMMENT ON FUNCTION stint._debounce_slot IS 'The value of _open_debounce for a debounce key; null for a job with none.';
