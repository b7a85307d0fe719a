-- The rows of `ports` for parts of which only some frames count, from those frames' `scalers`.  A port that sent a
-- bank in each of its part's frames did so in these; of any other, only the banks with words are known.
--     WITH some_parts AS (SELECT run, file, 0 AS part, 0 AS first_event, 99 AS last_event FROM inputs) FROM recount_ports('ports', 'some_parts', 'scalers');
CREATE OR REPLACE MACRO recount_ports(port_source, part_source, scaler_source) AS TABLE
WITH alike AS (
    SELECT run, file, part, live_streams, count(*) AS n FROM placed('frames') JOIN query_table(part_source) USING (run, file)
    WHERE event_index BETWEEN first_event AND last_event GROUP BY ALL
),
live AS (
    SELECT run, file, part, code // 16 AS roc, code % 16 AS stream, sum(n)::BIGINT AS n_live
    FROM (SELECT *, unnest(live_streams) AS code FROM alike) GROUP BY ALL
),
sent AS (
    SELECT run, file, part, roc, stream, port, non_fadc_words = 0 AS is_fadc, count(*) AS n_sent,
        sum(non_fadc_words + ch0 + ch1 + ch2 + ch3 + ch4 + ch5 + ch6 + ch7 + ch8 + ch9 + ch10 + ch11 + ch12 + ch13 + ch14 + ch15)::BIGINT AS n_sent_words,
        sum(n_flag_words)::BIGINT AS n_flagged
    FROM query_table(scaler_source) GROUP BY ALL
),
recounted AS (
    SELECT *, coalesce(n_sent, 0) AS n_filled, if(n_banks = n_live_frames, n_live, n_filled) AS n_all
    FROM (SELECT *, module_id = 0 AS is_fadc FROM query_table(port_source)) JOIN live USING (run, file, part, roc, stream)
    LEFT JOIN sent USING (run, file, part, roc, stream, port, is_fadc)
)
SELECT part, roc::INTEGER AS roc, stream::INTEGER AS stream, port, module_id, n_all AS n_banks, n_all - n_filled AS n_empty_banks,
    coalesce(n_unmapped_banks * n_all // nullif(recounted.n_banks, 0), 0) AS n_unmapped_banks, coalesce(n_sent_words, 0) AS n_words,
    coalesce(n_flagged, 0) AS n_flag_words, n_live AS n_live_frames, run, file
FROM recounted;
