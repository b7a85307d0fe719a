-- Charge spectrum of each channel.  One row per channel and bin that has hits; `charge` is the bin's lower edge.
--     SELECT charge, sum(n_hits) FROM charge_hist(bin_width := 16) WHERE roc = 7 GROUP BY ALL ORDER BY ALL;
CREATE OR REPLACE MACRO charge_hist(source := 'hits', bin_width := 64) AS TABLE
SELECT run, roc, port, channel, bin, bin * bin_width AS charge, n_hits
FROM (
    SELECT run, roc, port, channel, charge // bin_width::BIGINT AS bin, count(*) AS n_hits
    FROM query_table(source)
    GROUP BY ALL
);
