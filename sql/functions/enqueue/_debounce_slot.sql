-- Debouncing rests on a unique index over (queue, _open_debounce), whose values are called slots. Each debounce key
-- has one open slot, held by the job whose payload may still be replaced. A claim moves its job to a closed slot,
-- which is the open one followed by the job's id. That frees the open slot for a new job, and keeps all the key's
-- jobs together in the index, where stint._rivals finds them.
--
-- The parts are joined by the control character "unit separator", which is escaped within them.
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._debounce_slot(key text, topic text, closed_id bigint DEFAULT NULL) RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT replace(key, E'\x1f', E'\x1fu')
        || coalesce(E'\x1ft' || replace(topic, E'\x1f', E'\x1fu'), '')
        || coalesce(E'\x1fs' || closed_id::text, '')
$$;

COMMENT ON FUNCTION stint._debounce_slot IS 'The value of _open_debounce for a debounce key; null for a job with none.';
