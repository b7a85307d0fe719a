-- Time in the frame, for each channel.  One row per channel and bin that has hits; `t_ns` is the bin's lower edge.
-- A width that is no multiple of `time_step_ns()` is counted from the hits.
--     SELECT t_ns, sum(n_hits) FROM time_hist(bin_width_ns := 4096) GROUP BY ALL ORDER BY ALL;
CREATE OR REPLACE MACRO time_hist(source := NULL, bin_width_ns := 1024) AS TABLE
    -- Most bins have hits, so a group for each, as in charge_hist, would take up to five times as long.
WITH summed AS (
    SELECT run, roc, port, channel, time_sums(time_hist) AS sums, bin_width_ns::BIGINT // time_step_ns() AS n
    FROM query_table(if(source IS NULL AND bin_width_ns % time_step_ns() = 0, 'spectra', 'no_spectra'))
    GROUP BY run, roc, port, channel
),
merged AS (SELECT *, if(n = 1, sums, [list_sum(sums[i + 1:i + n])::BIGINT FOR i IN range(0, len(sums), n)]) AS bins FROM summed)
SELECT run, roc, port, channel, bin, bin * bin_width_ns AS t_ns, n_hits
FROM (
    SELECT run, roc, port, channel, unnest(range(len(bins))) AS bin, unnest(bins) AS n_hits FROM merged
    UNION ALL
    SELECT run, roc, port, channel, t_ns // bin_width_ns::BIGINT, count(*)
    FROM query_table(if(source IS NULL AND bin_width_ns % time_step_ns() = 0, 'no_hits', coalesce(source, 'hits_once')))
    GROUP BY ALL
)
WHERE n_hits > 0;
