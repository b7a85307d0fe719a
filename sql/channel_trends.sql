-- Each fADC250 channel's rate and mean charge from run to run.  One row per run and channel, silent ones too.
--     SELECT run, rate_hz, mean_charge FROM channel_trends() WHERE (roc, port, channel) = (7, 3, 12);
CREATE OR REPLACE MACRO channel_trends(tick_ns := 1) AS TABLE
SELECT run, roc, port, slot, channel, n_hits, live_time_s, rate_hz, mean_charge, status
FROM channels(tick_ns := tick_ns)
ORDER BY run, roc, port, channel;
