-- The rows of `scalers`, counted from rows of `hits` that say between which events of which part they lie.
--     WITH early AS (SELECT *, 0 AS part, 0 AS first_event, 99 AS last_event FROM hits WHERE frame < 10) FROM count_scalers('early');
CREATE OR REPLACE MACRO count_scalers(source, frame_source := 'frames') AS TABLE
WITH banks AS (
    SELECT run, file, part, first_event, last_event, frame, timestamp, roc, stream, port,
        count(*) FILTER (channel = 0) AS ch0, count(*) FILTER (channel = 1) AS ch1, count(*) FILTER (channel = 2) AS ch2, count(*) FILTER (channel = 3) AS ch3,
        count(*) FILTER (channel = 4) AS ch4, count(*) FILTER (channel = 5) AS ch5, count(*) FILTER (channel = 6) AS ch6, count(*) FILTER (channel = 7) AS ch7,
        count(*) FILTER (channel = 8) AS ch8, count(*) FILTER (channel = 9) AS ch9, count(*) FILTER (channel = 10) AS ch10, count(*) FILTER (channel = 11) AS ch11,
        count(*) FILTER (channel = 12) AS ch12, count(*) FILTER (channel = 13) AS ch13, count(*) FILTER (channel = 14) AS ch14, count(*) FILTER (channel = 15) AS ch15
    FROM query_table(source) GROUP BY ALL
)
SELECT part, frame, timestamp, roc, stream, port, 0::BIGINT AS non_fadc_words, 0::BIGINT AS n_flag_words, COLUMNS('^ch\d+$'),
    event_index, run, file
FROM banks JOIN (SELECT run, file, frame, timestamp, event_index, live_streams FROM query_table(frame_source)) USING (run, file, frame, timestamp)
WHERE event_index BETWEEN first_event AND last_event AND list_contains(live_streams, roc * 16 + stream);
