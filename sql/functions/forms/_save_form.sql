-- An action that has been silent for five seconds is shown as stopped, so it is told to stop.
CREATE OR REPLACE FUNCTION stint._save_form(of_token text, new_outcome jsonb) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    go_on boolean;
BEGIN
    IF new_outcome IS NULL THEN
        DELETE FROM stint._forms AS f WHERE f.token = of_token;
        RETURN false;
    END IF;
    UPDATE stint._forms AS f
    SET outcome = new_outcome, saved_at = clock_timestamp(),
        marks = CASE WHEN f.outcome IS NOT NULL AND f.saved_at < clock_timestamp() - interval '5 seconds'
                     THEN f.marks || '{stop}' ELSE f.marks END
    WHERE f.token = of_token RETURNING 'stop' <> ALL (f.marks) INTO go_on;
    RETURN go_on IS TRUE;
END
$$;

COMMENT ON FUNCTION stint._save_form IS
    'Records what a form has done so far, and says whether to go on. Null forgets one that changed nothing. '
    'Access: operator.';
