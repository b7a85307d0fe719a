-- Hits per channel.  One row per channel that fired.
--     FROM occupancy() WHERE roc = 7;
CREATE OR REPLACE MACRO occupancy(source := NULL) AS TABLE
SELECT run, roc, port, channel, sum(n)::BIGINT AS n_hits
FROM (
    SELECT run, roc, port, channel, n_hits AS n
    FROM query_table(if(source IS NULL, 'spectra', if(source = 'dcrb_hits', 'dcrb_occupancy', 'no_spectra')))
    UNION ALL
    SELECT run, roc, port, channel, 1
    FROM query_table(if(source IS NULL OR source = 'dcrb_hits', 'no_hits', source))
)
GROUP BY ALL;
