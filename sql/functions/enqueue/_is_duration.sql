-- Postgres reads far more than this, by guessing: "1,5 hours" is a day and five hours, "1:30" is an
-- hour and a half, "300" is seconds and "1M" is a minute.
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._is_duration(given text) RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    -- The usual forms come first, because the patterns would add a third to the cost of a bulk enqueue.
    SELECT ltrim(replace(given COLLATE "C", ' hours ', ''), '0123456789.')
           IN (' seconds', ' minutes', ' hours', ' days')
        OR given COLLATE "C" ~ '^P[-0-9.YMWDTHS]+$'
        OR given COLLATE "C" ~* '(?x)^[ ]*(?:@[ ])?(?: 0
               | (?: [-+]?(?:[0-9]+(?:[.][0-9]+)? | [.][0-9]+) [ ]*
                     (?: us | ms | [mu]?secs? | (?:micro|milli)?seconds? | [smhdwy] | mins? | minutes? | hrs? | hours?
                       | days? | weeks? | mons? | months? | yrs? | years? | decades? | century | centuries )
                     (?:,?[ ]+)? )+
                 (?:[-+]?[0-9]+:[0-9]{2}:[0-9]{2}(?:[.][0-9]+)? | ago)?
               | (?:[-+][0-9]+-[0-9]+[ ])? (?:[-+]?[0-9]+[ ])? [-+]?[0-9]+:[0-9]{2}:[0-9]{2}(?:[.][0-9]+)?
               )[ ]*$'
           -- Under IntervalStyle sql_standard, a minus in front goes for the numbers after it too.
           AND given COLLATE "C" !~ '[0-9] *M(?![A-Za-z])|^[ @]*-.*[A-Za-z ][0-9.:]*[1-9]'
$$;

COMMENT ON FUNCTION stint._is_duration IS
    'Whether text has the form of an interval that means the same in every session, with a unit for each number.';
