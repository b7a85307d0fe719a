-- Hits per channel.  One row per channel that fired.
--     FROM occupancy() WHERE roc = 7;
CREATE OR REPLACE MACRO occupancy(source := 'hits') AS TABLE
SELECT run, roc, port, channel, count(*) AS n_hits
FROM query_table(source)
GROUP BY ALL;
