-- All findings, worst first: the converter's, those about the sequence of frames, and those about the detector.
-- `time_s` is since the run began.  Beyond `most` rows of one kind in a run, one row stands for `n_findings`.
--     FROM findings() WHERE severity = 'error';
CREATE OR REPLACE MACRO findings(most := 200, tick_ns := 1) AS TABLE
WITH frame_times AS (
    SELECT run, file, byte_offset, tick FROM placed('frames')
    SEMI JOIN (FROM checks WHERE byte_offset IS NOT NULL) USING (run, file)
    WHERE (run, file, byte_offset >> 20) IN (SELECT (run, file, (byte_offset >> 20) - unnest([0, 1, 2])) FROM checks) OR event_index % 64 = 0
),
every AS (
    SELECT checks.*,
        -- Bytes have the time of the frame before them, which a selection may have left out.
        if(checks.byte_offset IS NULL OR checks.run IN (SELECT run FROM frame_stretches WHERE is_excerpt), NULL, coalesce(tick, 0)) AS tick,
        if(severity = 'error', count, 1) AS n_findings
    FROM checks ASOF LEFT JOIN frame_times AS f
        ON checks.run = f.run AND checks.file = f.file AND checks.byte_offset >= f.byte_offset
    UNION ALL BY NAME
    FROM sequence_checks
    UNION ALL BY NAME
    SELECT run, file, if(is_routine, 'streams_end_apart', 'stream_absent') AS name, if(is_routine, 'info', 'warning') AS severity,
        byte_offset, first_frame AS frame, last_frame, roc, stream, n_frames AS count, tick,
        format('the stream is not live in {:,} frame(s)', n_frames) AS message
    FROM absent_streams()
    UNION ALL BY NAME
    SELECT run, CASE WHEN roc IS NULL THEN 'silent_run' WHEN port IS NULL THEN 'silent_crate' ELSE 'silent_board' END AS name,
        'warning' AS severity, roc, port, n_frames AS count, tick,
        format('no hit in {:,} live frame(s), ', n_frames)
            || if(is_always, 'which are all that it has', format('until {:.6g} s', last_tick * tick_ns * 1e-9)) AS message
    FROM silences()
    UNION ALL BY NAME
    SELECT run, 'no_hits' AS name, 'warning' AS severity, count(*) AS count, format('none of {:,} frame(s) has an fADC250 hit', count(*)) AS message
    FROM frames GROUP BY run HAVING sum(n_hits) = 0
),
ranked AS (
    SELECT * REPLACE (coalesce(n_findings, 1) AS n_findings),
        row_number() OVER (PARTITION BY run, name, severity ORDER BY file, byte_offset, roc, stream, port, tick) AS nth
    FROM every
)
SELECT run, file, name, severity, byte_offset, n_bytes, frame, last_frame, roc, stream, port, count, message,
    tick * tick_ns * 1e-9 AS time_s, n_findings
FROM (
    FROM ranked WHERE nth <= most
    UNION ALL BY NAME
    SELECT run, name, severity, sum(n_bytes)::BIGINT AS n_bytes, min(frame) AS frame, max(coalesce(last_frame, frame)) AS last_frame,
        sum(count)::BIGINT AS count, sum(n_findings)::BIGINT AS n_findings, format('{:,} more of this kind', sum(n_findings)) AS message,
        most + 1 AS nth
    FROM ranked WHERE nth > most GROUP BY run, name, severity
)
ORDER BY list_position(['error', 'warning', 'info'], severity), run, name, nth;
