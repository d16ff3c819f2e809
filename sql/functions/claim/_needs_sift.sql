-- A picked job that is parked came from stint._unpark, and is first in its line.
--
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._needs_sift(j stint.jobs) RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT j.crashes > 0 OR j.ordering_key IS NOT NULL AND NOT (j._head OR j._parked)
        OR num_nonnulls(j.debounce_key, j.checkpoint, j.options) > 0
$$;

COMMENT ON FUNCTION stint._needs_sift IS 'Whether a job that a claim has picked must pass stint._sift.';
