CREATE OR REPLACE FUNCTION stint._unquote(follow_ups bigint[]) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    blank constant jsonb := '{"last_error": ""}';
BEGIN
    -- A follow-up may be moving between tables, so look until none is left.
    WHILE EXISTS (SELECT FROM stint.all_jobs AS a
                  WHERE a.id = ANY (follow_ups) AND a.payload ->> 'last_error' <> '') LOOP
        UPDATE stint.jobs AS j SET payload = j.payload || blank, _bytes = octet_length((j.payload || blank)::text)
        WHERE j.id = ANY (follow_ups);
        UPDATE stint.dead_letters AS d SET payload = d.payload || blank WHERE d.id = ANY (follow_ups);
        UPDATE stint.finished_jobs AS f SET payload = f.payload || blank WHERE f.id = ANY (follow_ups);
    END LOOP;
    -- One that was replayed with a new payload left its old one here.
    UPDATE stint.audit_log AS a SET details = jsonb_set(a.details, '{old_payload,last_error}', '""')
    WHERE a.job_id = ANY (follow_ups) AND a.details #>> '{old_payload,last_error}' <> '';
END
$$;

COMMENT ON FUNCTION stint._unquote IS 'Scrubs from on_dead follow-ups the errors of the jobs that they are about.';
