-- This runs in the acknowledgement's transaction, which may be the application's. So it does only what needs no lock
-- on another blocker, for a bounded number of waiters, and leaves the rest to a note.
CREATE OR REPLACE FUNCTION stint._free_waiters(ids bigint[]) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    most integer := cardinality(ids) + 100;
    -- With one snapshot for the whole transaction, it would not see a watch that a worker has set up since.
    blind boolean := current_setting('transaction_isolation') <> 'read committed';
    watches integer;
    freed bigint[];
BEGIN
    SELECT count(*), array_agg(w.job_id) FILTER (WHERE w.decisive) INTO watches, freed
    FROM (SELECT l.job_id, l.decisive FROM stint._watches AS l
          WHERE NOT blind AND l.watched = ANY (ids) LIMIT most) AS w;
    freed := CASE WHEN freed IS NULL THEN '{}' ELSE stint._release_waiters(freed) END;

    IF blind OR watches = most OR watches > cardinality(freed) THEN
        INSERT INTO stint._wait_notes (kind, job_id, queue)
        SELECT 'ended', i.id, '' FROM unnest(ids) AS i (id)
        WHERE blind OR (SELECT true FROM stint._watches AS w WHERE w.watched = i.id LIMIT 1);
    END IF;
END
$$;

COMMENT ON FUNCTION stint._free_waiters IS 'Acts on the success of these marked jobs.';
