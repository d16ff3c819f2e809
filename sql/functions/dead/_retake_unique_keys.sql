CREATE OR REPLACE FUNCTION stint._retake_unique_keys(ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql
SET enable_seqscan = off
SET enable_sort = on
AS $$
DECLARE
    letter record;
    refused bigint[] := '{}';
BEGIN
    -- In the order of stint.enqueue_many, so that the two cannot deadlock. An expression keeps the planner from
    -- getting that order by reading every dead letter of the index on queue.
    FOR letter IN
        SELECT d.id, d.queue, (d.options ->> 'unique_key') COLLATE "C" AS key, d._extras ->> 'topic' AS topic
        FROM stint.dead_letters AS d WHERE d.id = ANY (ids) AND d.options ? 'unique_key'
        ORDER BY d.queue || '' COLLATE "C", 3, 4, 1
    LOOP
        IF stint._take_unique_key(letter.id, letter.queue, letter.key, letter.topic) <> letter.id THEN
            refused := refused || letter.id;
        END IF;
    END LOOP;
    RETURN refused;
END
$$;

COMMENT ON FUNCTION stint._retake_unique_keys IS
    'Takes the unique keys of dead letters that are about to be replayed. Returns those whose key a live job has.';
