-- It goes once round the queues, from where the last batch stopped. So a run of batches visits each queue once.
CREATE OR REPLACE FUNCTION stint._prune_queues(now timestamptz, batch integer) RETURNS integer
LANGUAGE plpgsql
AS $$
DECLARE
    start text COLLATE "C" := coalesce((SELECT c.queue FROM stint._prune_cursor AS c WHERE c.one), '');
    name text COLLATE "C" := start;
    wrapped boolean := false;
    pruned integer := 0;
BEGIN
    WHILE pruned < batch LOOP
        pruned := pruned + stint._prune_queue(name, now, batch - pruned);
        IF pruned >= batch THEN
            INSERT INTO stint._prune_cursor VALUES (true, name) ON CONFLICT (one) DO UPDATE SET queue = name;
            EXIT;
        END IF;
        -- A queue that never had a worker has no row in stint.queues, but may have cancelled jobs.
        name := least(
            (SELECT f.queue FROM stint.finished_jobs AS f WHERE f.queue > name ORDER BY f.queue LIMIT 1),
            (SELECT o.queue FROM stint._outcomes AS o WHERE o.queue > name ORDER BY o.queue LIMIT 1));
        EXIT WHEN wrapped AND (name < start) IS NOT TRUE OR name IS NULL AND start = '';
        wrapped := wrapped OR name IS NULL;
        name := coalesce(name, '');
    END LOOP;
    RETURN pruned;
END
$$;

COMMENT ON FUNCTION stint._prune_queues IS 'stint._prune for the history and the keys of every queue.';
