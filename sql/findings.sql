-- All findings, worst first: the converter's, those about the frame sequence, and sums that do not add up.
-- Beyond `most` rows of one kind in a run, one row stands for the rest.
--     FROM findings() WHERE severity = 'error';
CREATE OR REPLACE MACRO findings(source := 'frames', port_source := 'ports', check_source := 'checks', most := 200) AS TABLE
WITH sums AS (
    FROM (SELECT run, file, sum(n_hits) AS n_hits, sum(non_fadc_words) AS n_others FROM query_table(source) GROUP BY ALL)
    JOIN (SELECT run, file, sum(n_words) AS n_words FROM query_table(port_source) GROUP BY ALL) USING (run, file)
),
every AS (
    FROM query_table(check_source)
    UNION ALL BY NAME
    FROM sequence_findings(source := source)
    UNION ALL BY NAME
    SELECT run, file, 'stream_absent' AS name, 'warning' AS severity, byte_offset, first_frame AS frame, last_frame,
        roc, stream, n_frames AS count, format('the stream is not live in {:,} frame(s)', n_frames) AS message
    FROM absent_streams(source := source)
    UNION ALL BY NAME
    SELECT run, file, 'word_count_mismatch' AS name, 'error' AS severity, 1 AS count,
        format('{} hits and {} other words are not the {} payload words', n_hits, n_others, n_words) AS message
    FROM sums WHERE n_hits + n_others != n_words
),
ranked AS (
    SELECT *, row_number() OVER (PARTITION BY run, name, severity ORDER BY file, byte_offset, roc, stream, port) AS nth FROM every
)
SELECT run, file, name, severity, byte_offset, n_bytes, frame, last_frame, roc, stream, port, count, message
FROM (
    FROM ranked WHERE nth <= most
    UNION ALL BY NAME
    SELECT run, name, severity, sum(n_bytes)::BIGINT AS n_bytes, min(frame) AS frame, max(coalesce(last_frame, frame)) AS last_frame,
        sum(count)::BIGINT AS count, format('{:,} more rows of this kind', count(*)) AS message, most + 1 AS nth
    FROM ranked WHERE nth > most GROUP BY run, name, severity
)
ORDER BY list_position(['error', 'warning', 'info'], severity), run, name, nth;
