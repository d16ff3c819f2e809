-- Lines share a few locks, since one transaction may enqueue for any number of them.
CREATE OR REPLACE FUNCTION stint._floor_lock(queue text, key text) RETURNS integer
LANGUAGE sql IMMUTABLE
AS $$
    SELECT (hashtext(queue COLLATE "C") # hashtext(key COLLATE "C")) & 31
$$;

COMMENT ON FUNCTION stint._floor_lock IS 'The key of the advisory lock that guards a line''s floor.';
