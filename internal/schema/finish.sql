DO $$
BEGIN
    PERFORM stint._repair();
    -- A tool that runs each statement as a transaction has nothing saved, and nothing changed.
    PERFORM set_config(s.key, s.value, true)
    FROM jsonb_each_text(nullif(current_setting('stint.saved_settings', true), '')::jsonb) AS s;
END
$$;
