CREATE OR REPLACE FUNCTION stint._read_form(of_token text, mark text) RETURNS jsonb
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    marked boolean;
BEGIN
    UPDATE stint._forms AS f SET marks = f.marks || mark WHERE f.token = of_token AND mark <> ALL (f.marks || '{""}');
    marked := FOUND;
    RETURN (SELECT coalesce(f.outcome, '{}') || jsonb_build_object(
                'marked', marked, 'stopping', 'stop' = ANY (f.marks),
                'silent', f.saved_at < clock_timestamp() - interval '5 seconds')
            FROM stint._forms AS f WHERE f.token = of_token);
END
$$;

COMMENT ON FUNCTION stint._read_form IS
    'A form''s outcome, or null. It first adds a mark, if one is given, and says whether that is new. '
    'Access: operator.';
