-- Postgres reads far more than this, by guessing: with no zone it takes the session's, 03/04/2027
-- follows DateStyle, "IST" follows timezone_abbreviations, and "UTC+2" is two hours west.
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._is_time(given text) RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    -- RFC 3339 comes first, because the pattern would add a quarter to the cost of a bulk enqueue.
    SELECT given COLLATE "C" LIKE '20__-__-__T__:__:__%'
           AND ltrim(substr(given, 20), '0123456789.') COLLATE "C" LIKE ANY ('{Z,+__:__,-__:__}')
        OR given COLLATE "C" ~* '(?x)^[ ]*(?:now
        | (?: [0-9]{4}-[0-9]{1,2}-[0-9]{1,2} | [0-9]{4}/[0-9]{2}/[0-9]{2} | [0-9]{8}
            | (?:[a-z]{3,9},?[ ])? (?:[0-9]{1,2}[ ][a-z]{3,9} | [a-z]{3,9}[ ][0-9]{1,2},?) [ ][0-9]{4} )
          (?: Z | [ ](?:UTC|GMT)
            | [T ] (?:[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.][0-9]+)?)? | [0-9]{6}) (?:[ ]?[AP]M)?
              (?: [ ]?(?:Z | UTC | GMT | [-+](?:[0-9]{1,2}(?::[0-9]{2}){0,2} | [0-9]{4}))
                | [ ][a-z]+/[a-z_/-]+ ) )
        )[ ]*$'
$$;

COMMENT ON FUNCTION stint._is_time IS
    'Whether text has the form of a time that means the same in every session: '
    'the year in full, the month beyond doubt, and a zone. Access: producer.';
