-- What each crate sent, and for how long it was live.  One row per ROC; its rate adds those of its streams.
--     FROM per_roc();
CREATE OR REPLACE MACRO per_roc(source := 'ports', frame_source := 'frames', tick_ns := 1) AS TABLE
WITH sent AS (
    SELECT run, roc, string_agg(DISTINCT module_name(module_id), ', ' ORDER BY module_name(module_id)) AS modules,
        count(*) FILTER (n_banks > 0) AS n_ports, sum(n_hits) AS n_hits,
        sum(non_fadc_words) AS non_fadc_words, sum(n_empty_banks) AS n_empty_banks
    FROM per_port(source := source)
    GROUP BY ALL
),
streams AS (
    SELECT run, roc, stream, sum(if(module_id = 0, n_words, 0)) AS n_stream_hits FROM query_table(source) GROUP BY ALL
),
live AS (
    SELECT run, roc, coalesce(max(n_live_frames), 0) AS n_live_frames, sum(n_stream_hits / n_live_frames) AS hits_per_frame
    FROM streams LEFT JOIN stream_frames(source := frame_source, bins := 1) USING (run, roc, stream)
    GROUP BY ALL
)
SELECT run, roc, coalesce(modules, 'none') AS module, coalesce(n_ports, 0) AS n_ports,
    coalesce(sent.n_hits, 0)::BIGINT AS n_hits, coalesce(non_fadc_words, 0)::BIGINT AS non_fadc_words,
    coalesce(n_empty_banks, 0)::BIGINT AS n_empty_banks, n_live_frames,
    n_live_frames * frame_period_ns * 1e-9 AS live_time_s,
    hits_per_frame / nullif(frame_period_ns * 1e-9, 0) AS rate_hz
FROM live LEFT JOIN sent USING (run, roc) LEFT JOIN live_time(source := frame_source, tick_ns := tick_ns) USING (run)
ORDER BY run, roc;
