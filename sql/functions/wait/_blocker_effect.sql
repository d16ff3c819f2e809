-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._blocker_effect(state text, regardless boolean) RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE
        WHEN state = 'succeeded' THEN 'counts'
        WHEN state IS NULL THEN 'lost'
        WHEN state IN ('cancelled', 'discarded', 'expired') THEN CASE WHEN regardless THEN 'counts' ELSE 'cancels' END
        WHEN state = 'dead' AND regardless THEN 'counts'
        ELSE 'holds'
    END
$$;

COMMENT ON FUNCTION stint._blocker_effect IS
    'What a blocker in this state does to a job that waits for it: counts, holds, cancels or lost.';
