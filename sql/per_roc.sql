-- What each crate sent, and for how long it was live.  One row per ROC; its rate adds those of its streams.
--     FROM per_roc();
CREATE OR REPLACE MACRO per_roc(source := 'ports', frame_source := 'frames', tick_ns := 1) AS TABLE
WITH sent AS (
    SELECT run, roc, string_agg(DISTINCT module_name(module_id), ', ' ORDER BY module_name(module_id)) AS modules,
        count(*) FILTER (n_banks > 0) AS n_ports,
        sum(non_fadc_words) AS non_fadc_words, sum(n_empty_banks) AS n_empty_banks
    FROM per_port(source := source)
    GROUP BY ALL
),
live AS MATERIALIZED (FROM stream_frames(source := frame_source, bins := 1, tick_ns := tick_ns)),
timed AS (
    SELECT run, roc, if(module_id = 0, n_words, 0) AS n_hits, live_time_s
    FROM query_table(source) LEFT JOIN live USING (run, roc, stream)
)
SELECT run, roc, coalesce(modules, 'none') AS module, coalesce(n_ports, 0) AS n_ports, rates.n_hits,
    coalesce(non_fadc_words, 0)::BIGINT AS non_fadc_words, coalesce(n_empty_banks, 0)::BIGINT AS n_empty_banks,
    coalesce(n_live, 0) AS n_live_frames, coalesce(live_time_s, 0) AS live_time_s, rate_hz
FROM summed_rates('timed') AS rates LEFT JOIN sent USING (run, roc)
LEFT JOIN (SELECT run, roc, max(n_live_frames) AS n_live FROM live GROUP BY ALL) USING (run, roc)
ORDER BY run, roc;
