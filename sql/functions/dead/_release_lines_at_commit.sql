-- Done any earlier, this would keep the dead letters locked for as long as the transaction stays
-- open, and a worker could not report a late success on one.
CREATE OR REPLACE FUNCTION stint._release_lines_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM stint._release_lines(NEW.name);
    INSERT INTO stint._turns (queue, ordering_key) VALUES (NEW.name, '');
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._release_lines_at_commit IS
    'Calls stint._release_lines when the transaction that turned hold_on_dead off commits.';

DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'stint.queues'::regclass AND tgname = 'release_lines') THEN
        CREATE CONSTRAINT TRIGGER release_lines AFTER UPDATE ON stint.queues DEFERRABLE INITIALLY DEFERRED
        FOR EACH ROW WHEN (OLD.hold_on_dead AND NOT NEW.hold_on_dead) EXECUTE FUNCTION stint._release_lines_at_commit();
    END IF;
END
$$;
