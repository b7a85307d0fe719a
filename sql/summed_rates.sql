-- Rates from rows with `n_hits` and the `live_time_s` of their own stream.  Rows alike in all other columns are added.
--     WITH two AS (SELECT 7 AS roc, unnest([10, 30]) AS n_hits, unnest([1, 2]) AS live_time_s) FROM summed_rates('two');
CREATE OR REPLACE MACRO summed_rates(source) AS TABLE
SELECT * EXCLUDE (n, live_time_s), sum(n)::BIGINT AS n_hits, max(live_time_s) AS live_time_s,
    sum(n / nullif(live_time_s, 0)) AS rate_hz, sum(n / nullif(live_time_s * live_time_s, 0)) AS variance
FROM (SELECT * EXCLUDE n_hits, coalesce(sum(n_hits), 0)::BIGINT AS n FROM query_table(source) GROUP BY ALL)
GROUP BY ALL;
