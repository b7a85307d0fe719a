-- Every fADC250 channel, silent ones too, with its rate, charge and status.  See `channel_status`.
--     FROM channels(hot_factor := 20) WHERE status = 'hot';
CREATE OR REPLACE MACRO channels(source := 'hits', port_source := 'ports', frame_source := 'frames', hot_factor := 10, tick_ns := 1) AS TABLE
WITH channel_sums AS MATERIALIZED (
    SELECT run, roc, port, channel, count(*) AS n_hits, avg(charge) AS mean_charge, avg((charge = 8191)::INTEGER) AS overflow_share
    FROM query_table(source)
    GROUP BY ALL
)
SELECT run, roc, port, slot, channel, judged.n_hits, live_time_s, rate_hz, times_median, mean_charge, overflow_share, status
FROM channel_status(
    'channel_sums', port_source := port_source, frame_source := frame_source, hot_factor := hot_factor, tick_ns := tick_ns
) AS judged
LEFT JOIN channel_sums USING (run, roc, port, channel)
ORDER BY run, roc, port, channel;
