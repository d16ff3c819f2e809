CREATE OR REPLACE FUNCTION stint._tick_job(s stint.schedules, tick timestamptz) RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    j stint.jobs;
BEGIN
    j.queue := s.queue;
    j.payload := s.payload;
    j.producer := 'stint';
    j.metadata := jsonb_build_object(
        'schedule', s.name, 'tick', to_char(tick AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"'));
    RETURN stint._insert_job(j);
END
$$;

COMMENT ON FUNCTION stint._tick_job IS
    'Enqueues a schedule''s job, with the schedule''s name and the tick''s time in its metadata.';
