-- The time that each run spans and the time that its frames record.  One stripe of four records a quarter.
--     FROM live_time(tick_ns := 4);
CREATE OR REPLACE MACRO live_time(source := 'frames', tick_ns := 1) AS TABLE
WITH timed_steps AS (FROM frame_steps(source := source))
SELECT run, n_frames, n_hits, first_timestamp, last_timestamp,
    frame_period_ticks * tick_ns AS frame_period_ns,
    ((last_timestamp::HUGEINT - first_timestamp)::DOUBLE * tick_ns + frame_period_ns) * 1e-9 AS duration_s,
    n_frames * frame_period_ns * 1e-9 AS live_time_s,
    n_hits / nullif(live_time_s, 0) AS rate_hz
FROM (
    SELECT run, count(*) AS n_frames, sum(n_hits)::BIGINT AS n_hits,
        min(timestamp) AS first_timestamp, max(timestamp) AS last_timestamp
    FROM query_table(source) GROUP BY run
) JOIN frame_period('timed_steps') USING (run)
ORDER BY run;
