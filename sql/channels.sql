-- Every fADC250 channel, silent ones too, with its rate, charge and status.  See `channel_status`.
-- Rates are over the live time of `frame_source`, whatever `source` holds.
--     FROM channels(hot_factor := 20) WHERE status = 'hot';
CREATE OR REPLACE MACRO channels(source := NULL, port_source := 'ports', frame_source := 'frames', hot_factor := 10, tick_ns := 1, hot_above := NULL) AS TABLE
WITH channel_sums AS MATERIALIZED (
    SELECT run, roc, port, channel, sum(n)::BIGINT AS n_hits, sum(charges) / sum(n) AS mean_charge, sum(n_full) / sum(n) AS overflow_share
    FROM (
        SELECT run, roc, port, channel, n_hits AS n, charge_sum AS charges, n_overflows AS n_full
        FROM query_table(if(source IS NULL, 'spectra', 'no_spectra'))
        UNION ALL
        SELECT run, roc, port, channel, 1, charge, (charge = 8191)::INTEGER
        FROM query_table(if(source IS NULL, 'no_hits', source))
    )
    GROUP BY ALL
)
SELECT run, roc, port, slot, channel, judged.n_hits, live_time_s, rate_hz, times_median, mean_charge, overflow_share, status
FROM channel_status(
    'channel_sums', port_source := port_source, frame_source := frame_source, hot_factor := hot_factor, tick_ns := tick_ns, hot_above := hot_above
) AS judged
LEFT JOIN channel_sums USING (run, roc, port, channel)
ORDER BY run, roc, port, channel;
