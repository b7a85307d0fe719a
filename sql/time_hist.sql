-- Time in the frame, for each channel.  One row per channel and bin that has hits; `t_ns` is the bin's lower edge.
-- A width that is no multiple of `time_step_ns()` is counted from the hits.
--     SELECT t_ns, sum(n_hits) FROM time_hist(bin_width_ns := 4096) GROUP BY ALL ORDER BY ALL;
CREATE OR REPLACE MACRO time_hist(source := NULL, bin_width_ns := 1024) AS TABLE
SELECT run, roc, port, channel, bin, bin * bin_width_ns AS t_ns, n_hits
FROM (
    SELECT run, roc, port, channel, low // bin_width_ns::BIGINT AS bin, sum(n)::BIGINT AS n_hits
    FROM (
        SELECT run, roc, port, channel, unnest(range(len(time_hist))) * time_step_ns() AS low, unnest(time_hist) AS n
        FROM query_table(if(source IS NULL AND bin_width_ns % time_step_ns() = 0, 'spectra', 'no_spectra'))
        UNION ALL
        SELECT run, roc, port, channel, t_ns, 1
        FROM query_table(if(source IS NULL AND bin_width_ns % time_step_ns() = 0, 'no_hits', coalesce(source, 'hits_once')))
    )
    WHERE n > 0 GROUP BY ALL
);
