CREATE OR REPLACE FUNCTION stint._sample_share(relation regclass) RETURNS double precision
LANGUAGE sql
AS $$
    SELECT least(1, 1000 * current_setting('block_size')::double precision / greatest(pg_relation_size(relation), 1))
$$;

COMMENT ON FUNCTION stint._sample_share IS 'The share of a table that a sample of 1,000 pages is; 1 for a small table.';
