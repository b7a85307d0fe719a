-- Findings about the order of frames, which cross parts and files.  `findings` adds them to those of the converter.
--     FROM sequence_findings();
CREATE OR REPLACE MACRO sequence_findings(source := 'frames') AS TABLE
WITH steps AS MATERIALIZED (FROM frame_steps(source := source)),
copies AS (
    SELECT *, first_value(file) OVER same AS first_file, row_number() OVER same AS nth
    FROM steps SEMI JOIN (SELECT run, frame FROM steps GROUP BY ALL HAVING count(*) > 1) USING (run, frame)
    WINDOW same AS (PARTITION BY run, frame ORDER BY file, event_index)
)
SELECT run, file, if(is_routine, 'stripes_end_apart', 'missing_frames') AS name, if(is_routine, 'info', 'error') AS severity,
    byte_offset, first_frame AS frame, last_frame, n_frames AS count,
    CASE WHEN is_routine THEN format('this stripe has {:,} frame(s) fewer at the edge of the run', n_frames)
        WHEN n_frames = 1 THEN format('frame {} is missing', first_frame)
        ELSE format('{:,} frames are missing, from {} to {} in steps of {}', n_frames, first_frame, last_frame, stride)
    END AS message
FROM frame_gaps('steps')
UNION ALL
SELECT run, NULL, 'absent_stripes', 'warning', NULL, NULL, NULL, stride - count(*),
    format('only {} of {} stripes are here: those with frames {} modulo {}',
        count(*), stride, string_agg(stripe, ', ' ORDER BY stripe), stride)
FROM frame_stripes('steps') GROUP BY run, stride HAVING count(*) < stride
UNION ALL
SELECT run, file, 'duplicate_frames', 'error', min(byte_offset), min(frame), max(frame), count(*),
    format('{:,} frame(s) are also {}', count(*), if(first_file = file, 'earlier in this file', 'in ' || first_file))
FROM copies WHERE nth > 1 GROUP BY run, file, first_file
UNION ALL
SELECT run, file, 'out_of_order', 'warning', byte_offset, frame, frame, 1,
    format('frame {} follows frame {}', frame, (number - step_in_file) & 4294967295)
FROM steps WHERE step_in_file < 0
UNION ALL
SELECT run, file, if(ticks < 0, 'timestamp_reset', 'timestamp_outlier'), 'warning', byte_offset, frame, frame, 1,
    format('the timestamp steps by {:,.0f} ticks over {:,} frame(s); the period is {:,.0f}', ticks, step, frame_period_ticks)
FROM steps JOIN frame_period('steps') USING (run, scope)
WHERE is_timestamp_outlier(step, ticks, frame_period_ticks);
