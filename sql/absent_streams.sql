-- Streams that were live in some of a run's frames and not in others.  One row per file and stream.
--     FROM absent_streams();
CREATE OR REPLACE MACRO absent_streams(source := 'frames') AS TABLE
WITH alike AS (
    SELECT run, file, live_streams, count(*) AS n, min(frame) AS low, max(frame) AS high, min(byte_offset) AS first_offset
    FROM query_table(source) GROUP BY ALL
)
SELECT run, file, (code // 16)::INTEGER AS roc, (code % 16)::INTEGER AS stream, min(first_offset) AS byte_offset,
    min(low) AS first_frame, max(high) AS last_frame, sum(n)::BIGINT AS n_frames
FROM alike JOIN (SELECT DISTINCT run, unnest(live_streams) AS code FROM alike) USING (run)
WHERE NOT list_contains(live_streams, code) AND len(live_streams) > 0
GROUP BY ALL;
