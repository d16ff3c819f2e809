-- Tells idle workers that there is a new job; they answer with stint._claim_plain or stint._look.
--
-- NOTIFY holds a server-wide lock through its commit, which would make producers commit one at a time. So of those
-- committing at once only the one that gets an advisory lock notifies, and the workers it wakes poll a few more
-- times to find the others' jobs. The lock is taken at commit, and its key is the second in which the transaction
-- began, so one that is slow to commit suppresses notifications only briefly.
--
-- This runs as the producer, with the producer's search_path, so every name is qualified.
CREATE OR REPLACE FUNCTION stint._wake() RETURNS trigger
LANGUAGE plpgsql
AS $$
DECLARE
    -- One expression and no PERFORM, which would start a query in the middle of every commit.
    notified boolean := CASE
        -- A transaction that has notified cannot be prepared for two-phase commit.
        WHEN pg_catalog.current_setting('stint.notify', true) OPERATOR(pg_catalog.=) 'off' THEN false
        WHEN pg_catalog.pg_try_advisory_xact_lock(
            1937008945, pg_catalog.hashfloat8(pg_catalog.floor(pg_catalog.date_part('epoch', pg_catalog.now()))))
        THEN pg_catalog.pg_notify('stint', NEW.queue) IS NOT NULL
    END;
BEGIN
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._wake IS 'Wakes workers when a job commits, unless stint.notify is off.';

DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'stint.jobs'::regclass AND tgname = 'wake') THEN
        CREATE CONSTRAINT TRIGGER wake AFTER INSERT ON stint.jobs DEFERRABLE INITIALLY DEFERRED
        FOR EACH ROW WHEN (NEW._wakes) EXECUTE FUNCTION stint._wake();
    END IF;
END
$$;
