-- Addresses, UUIDs, prefixed ids and whatever holds a digit become #. A status code stays,
-- since a 503 and a 404 have different cures. It is set aside by hand, because a pattern
-- that looks behind is many times slower.
CREATE OR REPLACE FUNCTION stint._cause(error text) RETURNS text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
SET standard_conforming_strings = on -- The body is parsed in the caller's session.
AS $$
DECLARE
    line text COLLATE "C" := split_part(left(error, 1000), E'\n', 1);
    code text := coalesce(substring(line FROM '(?i)(?:status|code|http):? \d{3}\M|exit status \d+|sqlstate \w{5}'), '');
    ids constant text := '[\w.+-]+@[\w-]+(?:\.[\w-]+)+'
                     || '|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}'
                     || '|\m[a-z]{2,5}_[a-z0-9]{14,}'
                     || '|\w*\d\w*(?:[.:-]\w*\d\w*)*';
BEGIN
    line := left(replace(regexp_replace(replace(line, code, E'\n'), ids, '#', 'gi'), E'\n', code), 200);
    -- An empty cause could not be selected: in a filter it means any.
    RETURN coalesce(nullif(line, ''), '(no message)');
END
$$;

COMMENT ON FUNCTION stint._cause IS
    'The first line of an error without its ids, so that errors with one cause are equal.';
