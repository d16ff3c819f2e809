-- A run must leave no gap, so it ends before the first job of its line that is locked, or that would need a closer
-- look from stint._sift.
CREATE OR REPLACE FUNCTION stint._followers(
    heads tid[], now timestamptz, longest integer, most integer, byte_budget integer, OUT tids tid[], OUT bytes bigint
)
LANGUAGE plpgsql
AS $$
DECLARE
    each_run integer := least(longest - 1, most / cardinality(heads));
BEGIN
    WITH next AS MATERIALIZED (
        SELECT h.id AS head, n.ctid, n.id, n._bytes,
               n._lane = h._lane AND n.run_at <= now AND n.crashes = 0 AND n._lease_token IS NULL
                   AND num_nonnulls(n.debounce_key, n.options) = 0 AS simple
        FROM stint.jobs AS h,
        LATERAL (SELECT j.ctid, j.* FROM stint.jobs AS j
                 WHERE j.queue = h.queue AND j.ordering_key = h.ordering_key AND NOT j._head AND j.id <> h.id
                   AND j.id >= coalesce((SELECT f.id FROM stint._floor(h.queue, h.ordering_key) AS f
                                         WHERE f.until > now), 0)
                   AND (j._parked OR j._guarantee IS NOT NULL OR j.run_at <= now)
                 ORDER BY j.ordering_key, j._head DESC, j.id LIMIT each_run) AS n
        WHERE h.ctid = ANY (heads) AND h.crashes = 0
    ), locked AS MATERIALIZED (
        SELECT j.ctid FROM stint.jobs AS j
        WHERE j.ctid = ANY (ARRAY(SELECT n.ctid FROM next AS n WHERE n.simple)) FOR UPDATE SKIP LOCKED
    )
    SELECT array_agg(r.ctid), coalesce(sum(r._bytes), 0) INTO tids, bytes
    FROM (SELECT n.ctid, n._bytes, bool_and(n.ctid IN (TABLE locked)) OVER run AS unbroken,
                 sum(n._bytes) OVER run <= byte_budget / cardinality(heads) AS fits
          FROM next AS n WINDOW run AS (PARTITION BY n.head ORDER BY n.id)) AS r
    WHERE r.unbroken AND r.fits;
END
$$;

COMMENT ON FUNCTION stint._followers IS
    'Locks the jobs that are next in line behind those that a claim is about to lease, to be run in the same batch.';
