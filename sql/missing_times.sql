-- When frames are missing, in ns since the run's first timestamp.  One row per gap of `frame_gaps` that is not routine.
--     FROM missing_times();
CREATE OR REPLACE MACRO missing_times(source := 'frames', tick_ns := 1) AS TABLE
WITH steps AS MATERIALIZED (FROM frame_steps(source := source)),
axis AS (SELECT run, min(timestamp) AS first_tick, min(number) AS low FROM steps GROUP BY run),
gaps AS (
    SELECT run, first_tick, first_frame, last_frame, n_frames, (n_frames - 1) * stride + 1 AS n_spanned,
        low + ((first_frame - low) & 4294967295) AS first_number
    FROM frame_gaps('steps') JOIN axis USING (run)
    WHERE NOT is_routine
)
SELECT gaps.run, first_frame, last_frame, n_frames,
    ((timestamp::HUGEINT - first_tick)::DOUBLE + (first_number - number) * frame_period_ticks) * tick_ns AS start_ns,
    start_ns + n_spanned * frame_period_ticks * tick_ns AS end_ns
FROM gaps
ASOF JOIN steps ON gaps.run = steps.run AND first_number >= number
JOIN frame_period('steps') AS periods ON gaps.run = periods.run
ORDER BY ALL;
