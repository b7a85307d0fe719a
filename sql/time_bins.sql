-- Each run's time axis, with the live frames in each bin.  The last bin ends where the last frame starts.
--     FROM time_bins(bins := 4);
CREATE OR REPLACE MACRO time_bins(source := 'frames', bins := 256, tick_ns := 1) AS TABLE
SELECT run, bin,
    bin * greatest(last_tick - first_tick, 1)::DOUBLE / bins * tick_ns AS start_ns,
    (bin + 1) * greatest(last_tick - first_tick, 1)::DOUBLE / bins * tick_ns AS end_ns,
    coalesce(n, 0) AS n_frames
FROM run_timelines CROSS JOIN range(bins) AS every(bin)
LEFT JOIN (
    SELECT run, bin, count(*) AS n FROM run_frames(source := source, bins := bins) WHERE len(live_streams) > 0 GROUP BY ALL
) USING (run, bin)
ORDER BY run, bin;
