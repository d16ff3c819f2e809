CREATE OR REPLACE FUNCTION stint._check_blockers(unknown bigint, debounced bigint, queues text[]) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    forgetful text := (SELECT min(q.name) FROM stint.queues AS q WHERE q.name = ANY (queues) AND q.keep_finished = '0');
BEGIN
    IF unknown IS NOT NULL THEN
        RAISE EXCEPTION 'there is no job % to wait for', unknown USING ERRCODE = 'ST404',
            HINT = 'It was never committed, or it finished and retention has removed it. '
                   'Enqueue a job in the same transaction as its blockers, or within their queues'' keep_finished.';
    ELSIF debounced IS NOT NULL THEN
        RAISE EXCEPTION 'job % cannot be waited for, since it has a debounce key', debounced USING ERRCODE = 'ST400',
            HINT = 'A newer job may take its place. Let its handler enqueue what comes next.';
    ELSIF forgetful IS NOT NULL THEN
        RAISE EXCEPTION 'jobs of queue "%" cannot be waited for, since it keeps no history', forgetful
            USING ERRCODE = 'ST400', HINT = 'Raise its keep_finished above zero with stint.configure_queue.';
    END IF;
END
$$;

COMMENT ON FUNCTION stint._check_blockers IS
    'Raises if a blocker is unknown, has a debounce key, or is in one of these queues and that keeps no history.';
