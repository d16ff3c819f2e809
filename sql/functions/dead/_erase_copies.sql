-- A follow-up shares its dead letter's correlation id. Once that is forgotten, the tables are scanned.
CREATE OR REPLACE FUNCTION stint._erase_copies(
    erased bigint, correlation text, OUT copied boolean, OUT follow_ups bigint[]
)
LANGUAGE plpgsql
SET plan_cache_mode = force_custom_plan
AS $$
DECLARE
    about constant jsonb := jsonb_build_object('job_id', erased);
BEGIN
    follow_ups := ARRAY(
        SELECT j.id FROM stint.jobs AS j
        WHERE (correlation IS NULL OR j.correlation_id = correlation)
          AND j._follow_up AND j.payload @> about AND j.payload ->> 'last_error' <> ''
        UNION ALL
        SELECT d.id FROM stint.dead_letters AS d
        WHERE (correlation IS NULL OR d.correlation_id = correlation)
          AND d._follow_up AND d.payload @> about AND d.payload ->> 'last_error' <> ''
        UNION ALL
        SELECT f.id FROM stint.finished_jobs AS f
        WHERE (correlation IS NULL OR f.correlation_id = correlation)
          AND f.producer = 'stint' AND f.payload @> about AND f.payload ->> 'last_error' <> '');

    -- A follow-up that was replayed with a new payload left its old one here.
    UPDATE stint.audit_log AS a SET details = jsonb_set(a.details, '{old_payload,last_error}', '""')
    WHERE a.details -> 'old_payload' @> about AND a.details #>> '{old_payload,last_error}' <> '';
    copied := FOUND OR follow_ups <> '{}';

    UPDATE stint.audit_log AS a SET details = (a.details - 'old_payload') #- '{scope,error}' #- '{scope,cause}'
    WHERE a.job_id = erased;
    copied := copied OR FOUND;

    UPDATE stint._blocker_outcomes AS c SET result = NULL WHERE c.job_id = erased;
    copied := copied OR FOUND;
END
$$;

COMMENT ON FUNCTION stint._erase_copies IS
    'Scrubs what the audit log and its waiters hold of a job, and finds the on_dead follow-ups that hold its error. '
    'copied says whether any knew of it.';
