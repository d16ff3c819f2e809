-- Makes the casts of stint._items one at a time. It is slow, and runs only once one has failed.
CREATE OR REPLACE FUNCTION stint._check_casts(jobs jsonb) RETURNS void
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    n bigint;
    field text;
    given text;
BEGIN
    FOR n, field, given IN
        SELECT e.n, f.name, e.item ->> f.name
        FROM jsonb_array_elements(jobs) WITH ORDINALITY AS e (item, n),
             unnest('{run_at,delay,priority,max_attempts}'::text[]) AS f (name)
        WHERE e.item ->> f.name IS NOT NULL ORDER BY e.n
    LOOP
        CASE field
            WHEN 'run_at' THEN PERFORM given::timestamptz;
            WHEN 'delay' THEN PERFORM now() + given::interval;
            ELSE PERFORM trim_scale(given::numeric)::text::integer;
        END CASE;
        IF field = 'run_at' AND NOT stint._is_time(given) OR field = 'delay' AND NOT stint._is_duration(given) THEN
            RAISE data_exception;
        END IF;
    END LOOP;
EXCEPTION WHEN data_exception THEN
    RAISE EXCEPTION 'job %: % cannot be "%"', n, field, left(given, 64) USING ERRCODE = 'ST400', HINT = CASE field
        WHEN 'run_at' THEN 'Give a time with its zone, such as "2030-01-31T09:00:00Z" or "2030-01-31 09:00+01:00".'
        WHEN 'delay' THEN 'Give an interval with a unit for each number, such as "5 minutes" or "1.5 hours".'
        WHEN 'priority' THEN 'Give a whole number from -100 to 100.'
        ELSE 'Give a whole number, such as 5.' END;
END
$$;

COMMENT ON FUNCTION stint._check_casts IS
    'Raises, naming the job and the field, if the argument of stint.enqueue_many has a malformed time or number.';
