-- Done any earlier, this would keep a follow-up from being claimed, renewed or acknowledged for as
-- long as the transaction that erases stays open.
CREATE OR REPLACE FUNCTION stint._erase_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    blank constant jsonb := '{"last_error": ""}';
    follow_ups bigint[] := ARRAY(SELECT jsonb_array_elements(NEW.details -> 'follow_ups')::bigint);
BEGIN
    -- A follow-up may be moving between tables, so look until none is left.
    WHILE EXISTS (SELECT FROM stint.all_jobs AS a
                  WHERE a.id = ANY (follow_ups) AND a.payload ->> 'last_error' <> '') LOOP
        UPDATE stint.jobs AS j SET payload = j.payload || blank, _bytes = octet_length((j.payload || blank)::text)
        WHERE j.id = ANY (follow_ups);
        UPDATE stint.dead_letters AS d SET payload = d.payload || blank WHERE d.id = ANY (follow_ups);
        UPDATE stint.finished_jobs AS f SET payload = f.payload || blank WHERE f.id = ANY (follow_ups);
    END LOOP;
    -- One that was replayed with a new payload left its old one here.
    UPDATE stint.audit_log AS a SET details = jsonb_set(a.details, '{old_payload,last_error}', '""')
    WHERE a.job_id = ANY (follow_ups) AND a.details #>> '{old_payload,last_error}' <> '';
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
