CREATE OR REPLACE FUNCTION stint.configure(settings jsonb, note text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    before interval;
    after interval;
BEGIN
    settings := stint._read_settings('stint.settings', NULL, settings);
    after := settings ->> 'keep_audit';
    -- As in stint.configure_queue, a call that changes nothing waits for nobody.
    IF NOT settings ? 'keep_audit' OR after IS NOT DISTINCT FROM (SELECT s.keep_audit FROM stint.settings AS s) THEN
        RETURN;
    END IF;

    INSERT INTO stint.settings DEFAULT VALUES ON CONFLICT DO NOTHING;
    SELECT s.keep_audit INTO before FROM stint.settings AS s FOR UPDATE;
    UPDATE stint.settings AS s SET keep_audit = after WHERE s._only_row;
    INSERT INTO stint.audit_log (action, note, details)
    SELECT 'configure', note, jsonb_build_object(
        'before', jsonb_build_object('keep_audit', before), 'after', jsonb_build_object('keep_audit', after))
    WHERE after IS DISTINCT FROM before;
END
$$;

COMMENT ON FUNCTION stint.configure IS
    'Changes the settings named, which are columns of stint.settings; null resets one. Access: operator, worker.';
