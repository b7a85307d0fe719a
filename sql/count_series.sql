-- A histogram as one list for each channel, port, ROC and run, from rows such as those of `charge_hist`.
-- Null stands for all: the row of a ROC has no port and no channel.  One row for each that has hits.
--     WITH counts AS (FROM charge_hist()) FROM count_series('counts', 128) WHERE port IS NULL;
CREATE OR REPLACE MACRO count_series(count_source, bins) AS TABLE
WITH summed AS MATERIALIZED (
    SELECT run, roc, port, channel, bin, sum(n_hits)::BIGINT AS n
    FROM query_table(count_source) GROUP BY run, bin, ROLLUP (roc, port, channel)
)
SELECT run, roc, port, channel, list(n ORDER BY bin) AS n_hits
FROM (
    SELECT run, roc, port, channel, bin, sum(n)::BIGINT AS n
    FROM (
        FROM summed
        UNION ALL
        SELECT *, 0 FROM (SELECT DISTINCT run, roc, port, channel FROM summed) CROSS JOIN range(bins)
    ) GROUP BY ALL
)
GROUP BY ALL;
