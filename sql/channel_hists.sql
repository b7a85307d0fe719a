-- The histograms of `stats` in one pass over one run.  One row per channel and bin that has hits; results of parts add up.
-- `kind` is 0 for charge in bins of 64, 1 for time in the frame in bins of 1024 ns, and 2 for the rate bin.
-- Shifts and a key without `run` make this a fifth faster than the general macros.
--     FROM channel_hists(0, 6553600) WHERE kind = 2 AND roc = 7;
CREATE OR REPLACE MACRO channel_hists(first_tick, last_tick, source := 'hits', bins := 256) AS TABLE
SELECT if(charge_bin IS NOT NULL, 0, if(time_bin IS NOT NULL, 1, 2))::TINYINT AS kind, roc, port, channel,
    coalesce(charge_bin, time_bin, least(tick_bin, bins - 1))::INTEGER AS bin, sum(n)::BIGINT AS n_hits
FROM (
    SELECT roc, port, channel, charge >> 6 AS charge_bin, t_ns >> 10 AS time_bin,
        scaled_tick(timestamp, first_tick, last_tick, bins) AS tick_bin, count(*) AS n
    FROM query_table(source)
    GROUP BY roc, port, channel, GROUPING SETS (charge_bin, time_bin, tick_bin)
)
GROUP BY ALL;
