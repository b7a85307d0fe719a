-- What the frame numbers and timestamps say: one row per run, over all its files, or per file if `by_file`.
-- A file holds one frame in `n_stripes`.  `edge_frames` are those by which the stripes start or end apart.
--     FROM frame_checks(by_file := true);
CREATE OR REPLACE MACRO frame_checks(by_file := false) AS TABLE
WITH counted AS (
    SELECT run, if(by_file, file, NULL) AS file, count(*) AS n_frames FROM run_frames() WHERE NOT by_file GROUP BY ALL
    UNION ALL
    SELECT run, file, count(*) FROM frames WHERE by_file GROUP BY ALL
)
SELECT own.run, own.file, n_frames, first_frame, last_frame, first_timestamp, last_timestamp, stride, frame_period_ticks,
    missing_frames, duplicate_frames, out_of_order, dts_outliers, n_stripes, n_stripes_present, edge_frames, odd_frames, n_epochs
FROM query_table(if(NOT by_file, 'run_timelines', 'file_timelines')) AS own
JOIN counted ON own.run = counted.run AND own.file IS NOT DISTINCT FROM counted.file
ORDER BY ALL;
