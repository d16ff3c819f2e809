-- An attempt that was rolled back, or that sent nothing, does not count.
CREATE OR REPLACE FUNCTION stint._follow_up_started(follow_up bigint) RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN coalesce(
        (SELECT j._lease_token IS NOT NULL OR j.possible_duplicate OR j.checkpoint IS NOT NULL AND j._guarantee <> 't'
         FROM stint.jobs AS j WHERE j.id = follow_up),
        (SELECT stint._may_have_sent(d.possible_duplicate, d._guarantee, d.reason)
                OR d.checkpoint IS NOT NULL AND d._guarantee <> 't'
         FROM stint.dead_letters AS d WHERE d.id = follow_up),
        (SELECT f.state = 'succeeded' OR f.possible_duplicate FROM stint.finished_jobs AS f WHERE f.id = follow_up),
        true);
END
$$;

COMMENT ON FUNCTION stint._follow_up_started IS
    'Whether a follow-up is running or may have had its effect, as one that has been pruned may.';
