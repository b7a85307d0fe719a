-- The charge, time-in-frame and rate counts of each channel in one pass, as `stats` takes them.  Results of parts add up.
--     FROM channel_hists(0, 6553600) WHERE kind = 'rate' AND roc = 7;
CREATE OR REPLACE MACRO channel_hists(first_tick, last_tick, source := 'hits', bins := 256) AS TABLE
WITH scanned AS MATERIALIZED (SELECT run, roc, port, channel, timestamp, t_ns, charge FROM query_table(source))
SELECT 'charge' AS kind, run, roc, port, channel, bin, n_hits FROM charge_hist(source := 'scanned')
UNION ALL
SELECT 'time', run, roc, port, channel, bin, n_hits FROM time_hist(source := 'scanned')
UNION ALL
SELECT 'rate', run, roc, port, channel, rate_bin(timestamp, first_tick, last_tick, bins), count(*)
FROM scanned
GROUP BY ALL;
