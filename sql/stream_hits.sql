-- Hits of each stream in each rate bin, from the counts or else from rows of `hits`.  One row for each that has any.
--     WITH big AS (FROM hits WHERE charge > 1000) FROM stream_hits(source := 'big', bins := 4);
CREATE OR REPLACE MACRO stream_hits(source := NULL, frame_source := 'frames', bins := 256) AS TABLE
WITH frame_bins AS (
    SELECT run, file, frame, timestamp, min(bin) AS bin, count(DISTINCT (epoch, is_apart)) > 1 AS is_unsure
    FROM placed(frame_source, bins := bins) GROUP BY ALL
),
bank_counts AS (
    FROM query_table(if(source IS NULL, 'scalers', 'no_scalers'))
    WHERE frame_source = 'frames' OR (run, file, event_index) IN (
        SELECT (run, file, event_index) FROM query_table(if(frame_source = 'frames', 'no_scalers', frame_source))
    )
),
hit_counts AS (
    SELECT run, file, frame, timestamp, roc, stream, count(*) AS n
    FROM query_table(if(source IS NULL, 'no_hits', source))
    GROUP BY ALL
)
SELECT run, roc, stream, bin, sum(ch0 + ch1 + ch2 + ch3 + ch4 + ch5 + ch6 + ch7 + ch8 + ch9 + ch10 + ch11 + ch12 + ch13 + ch14 + ch15)::BIGINT AS n_hits
FROM placed('bank_counts', bins := bins) WHERE non_fadc_words = 0 GROUP BY ALL
UNION ALL
SELECT run, roc, stream, bin,
    sum(if(is_unsure, error(file || ' has frame ' || frame || ' twice, and rows of hits do not say which is theirs. Select one stretch with --time.'), n))::BIGINT
FROM hit_counts JOIN frame_bins USING (run, file, frame, timestamp) WHERE source IS NOT NULL GROUP BY ALL;
