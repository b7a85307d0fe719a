-- When frames are missing, in ns on the run's time axis.  One row per gap.
--     FROM missing_times();
CREATE OR REPLACE MACRO missing_times(tick_ns := 1) AS TABLE
SELECT run, gap.first_frame, gap.last_frame, n_frames, (gap.first_tick - whole.first_tick)::DOUBLE * tick_ns AS start_ns,
    (gap.last_tick - whole.first_tick + frame_period_ticks) * tick_ns AS end_ns
FROM frame_gaps AS gap JOIN run_timelines AS whole USING (run)
ORDER BY run, start_ns;
