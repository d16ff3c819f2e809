-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._needs_sift(j stint.jobs) RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT j.crashes > 0 OR num_nonnulls(j.ordering_key, j.debounce_key, j.checkpoint, j.options) > 0
$$;

COMMENT ON FUNCTION stint._needs_sift IS 'Whether a job that a claim has picked must pass stint._sift.';
