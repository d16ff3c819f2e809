CREATE OR REPLACE FUNCTION stint.replay(
    id bigint, payload jsonb DEFAULT NULL, force boolean DEFAULT false, note text DEFAULT NULL,
    new_outbound_key boolean DEFAULT false
) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
DECLARE
    outside boolean := (SELECT d._guarantee <> 't' FROM stint.dead_letters AS d WHERE d.id = replay.id);
    answer text := (SELECT r.answer FROM stint._replay(
        ARRAY[replay.id], payload, force, note COLLATE "default", NULL, NULL, new_outbound_key) AS r);
BEGIN
    IF answer = 'replayed' AND outside AND payload IS NOT NULL AND new_outbound_key IS NOT TRUE THEN
        RAISE WARNING 'job % has a new payload but keeps its outbound key', replay.id
            USING HINT = 'If the service refuses a known key with a new body, replay with new_outbound_key => true.';
    END IF;
    RETURN answer;
END
$$;

COMMENT ON FUNCTION stint.replay IS
    'Makes a dead letter a job again, with its id, keys and options, fresh attempts, and a new payload or outbound '
    'key if asked. Returns replayed, needs_force, key_taken, undone, not_dead or not_found. Access: operator.';
