-- Done any earlier, this would keep a follow-up from being claimed, renewed or acknowledged for as
-- long as the transaction that erases stays open.
CREATE OR REPLACE FUNCTION stint._erase_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM stint._unquote(ARRAY(SELECT jsonb_array_elements(NEW.details -> 'follow_ups')::bigint));
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._erase_at_commit IS
    'Scrubs an erased job''s error from the follow-ups that its audit entry lists.';

DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'stint.audit_log'::regclass AND tgname = 'erase') THEN
        CREATE CONSTRAINT TRIGGER erase AFTER INSERT ON stint.audit_log DEFERRABLE INITIALLY DEFERRED
        FOR EACH ROW WHEN (NEW.action = 'erase' AND NEW.details IS NOT NULL) EXECUTE FUNCTION stint._erase_at_commit();
    END IF;
END
$$;
