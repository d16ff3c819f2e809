CREATE OR REPLACE FUNCTION stint._read_bulk(action text, filter jsonb, options jsonb) RETURNS stint.bulk_runs
LANGUAGE plpgsql STABLE
SET TimeZone = 'UTC'
AS $$
DECLARE
    takes text[] := CASE action WHEN 'reschedule' THEN '{run_at, priority}' WHEN 'rerun' THEN '{force}' ELSE '{}' END;
    run stint.bulk_runs;
BEGIN
    run.action := action;
    run.filter := stint._read_filter(filter);
    run.options := jsonb_strip_nulls(coalesce(options, '{}'));
    IF (action IN ('cancel', 'reschedule', 'rerun', 'erase')) IS NOT TRUE THEN
        RAISE EXCEPTION 'there is no bulk action "%"', left(action, 64) USING ERRCODE = 'ST400',
            HINT = 'The actions are cancel, reschedule, rerun and erase.';
    ELSIF run.filter = '{}' THEN
        RAISE EXCEPTION 'the filter is empty, and would select every job' USING ERRCODE = 'ST400',
            HINT = 'Name a queue, a state, a tenant, a correlation id, a time, or what the payload contains.';
    ELSIF jsonb_typeof(run.options) <> 'object' THEN
        PERFORM stint._refuse('options');
    ELSIF run.options - takes <> '{}' THEN
        RAISE EXCEPTION '% has no option "%"', action,
            (SELECT left(min(k), 64) FROM jsonb_object_keys(run.options - takes) AS k) USING ERRCODE = 'ST400',
            HINT = 'reschedule takes run_at and priority, and rerun takes force.';
    ELSIF jsonb_typeof(run.options -> 'force') <> 'boolean' THEN
        RAISE EXCEPTION 'force must be true or false' USING ERRCODE = 'ST400', HINT = 'Write it without quotes.';
    ELSIF NOT stint._is_time(run.options ->> 'run_at') THEN
        RAISE EXCEPTION 'run_at cannot be %', left(run.options ->> 'run_at', 64) USING ERRCODE = 'ST400',
            HINT = 'Give "now", or a time with its zone, such as "2030-01-31T09:00:00Z".';
    ELSIF run.options ->> 'priority' !~ '^-?[0-9]{1,3}([.]0+)?$' THEN
        PERFORM stint._refuse('priority');
    ELSIF action = 'reschedule' THEN
        run.options := jsonb_strip_nulls(jsonb_build_object(
            'run_at', (run.options ->> 'run_at')::timestamptz,
            'priority', trim_scale((run.options ->> 'priority')::numeric)));
        PERFORM stint._check_reschedule((run.options ->> 'run_at')::timestamptz, (run.options -> 'priority')::integer);
    END IF;
    RETURN run;
END
$$;

COMMENT ON FUNCTION stint._read_bulk IS
    'Checks a request for a bulk action, and returns its action, filter and options.';
