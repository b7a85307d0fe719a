-- Time in the frame, for each channel.  One row per channel and bin that has hits; `t_ns` is the bin's lower edge.
--     SELECT t_ns, sum(n_hits) FROM time_hist(bin_width_ns := 4096) GROUP BY ALL ORDER BY ALL;
CREATE OR REPLACE MACRO time_hist(source := 'hits', bin_width_ns := 1024) AS TABLE
SELECT run, roc, port, channel, bin, bin * bin_width_ns AS t_ns, n_hits
FROM (
    SELECT run, roc, port, channel, t_ns // bin_width_ns::BIGINT AS bin, count(*) AS n_hits
    FROM query_table(source)
    GROUP BY ALL
);
