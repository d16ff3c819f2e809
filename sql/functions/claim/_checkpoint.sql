CREATE OR REPLACE FUNCTION stint._checkpoint(job_id bigint, token bigint, progress jsonb, apart boolean DEFAULT false)
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
BEGIN
    IF apart THEN
        INSERT INTO stint._progress AS p (job_id, token, checkpoint)
        SELECT j.id, token, progress FROM stint.jobs AS j WHERE j.id = job_id AND j._lease_token = token
        ON CONFLICT ON CONSTRAINT _progress_pkey DO UPDATE
        SET token = excluded.token, checkpoint = progress, done = CASE WHEN p.token = token THEN p.done END;
    ELSE
        -- "began" tells stint._end_attempt which checkpoint this attempt started from.
        UPDATE stint.jobs AS j
        SET checkpoint = progress,
            _extras = CASE WHEN j._guarantee <> 'l' OR j._extras -> 'began' ->> 0 = token::text THEN j._extras
                           ELSE coalesce(j._extras, '{}') || jsonb_build_object(
                               'began', jsonb_build_array(token::text, md5(j.checkpoint::text))) END
        WHERE j.id = job_id AND j._lease_token = token;
    END IF;
    RETURN FOUND;
END
$$;

COMMENT ON FUNCTION stint._checkpoint IS
    'Stores a running job''s checkpoint, apart from its row if its handler has locked that. '
    'False if its lease was lost. Access: worker.';
