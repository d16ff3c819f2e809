-- Plain SQL with no settings of its own, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._needs_sift(j stint.jobs) RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT j.crashes > 0 OR j.ordering_key IS NOT NULL OR j.debounce_key IS NOT NULL OR j.checkpoint IS NOT NULL
$$;

COMMENT ON FUNCTION stint._needs_sift IS 'Whether a job that a claim has picked must pass stint._sift.';
