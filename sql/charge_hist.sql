-- Charge spectrum of each channel.  One row per channel and bin that has hits; `charge` is the bin's lower edge.
-- A width that is no multiple of `charge_step()` is counted from the hits.
--     SELECT charge, sum(n_hits) FROM charge_hist(bin_width := 16) WHERE roc = 7 GROUP BY ALL ORDER BY ALL;
CREATE OR REPLACE MACRO charge_hist(source := NULL, bin_width := 64) AS TABLE
SELECT run, roc, port, channel, bin, bin * bin_width AS charge, n_hits
FROM (
    SELECT run, roc, port, channel, low // bin_width::BIGINT AS bin, sum(n)::BIGINT AS n_hits
    FROM (
        SELECT run, roc, port, channel, unnest(range(len(charge_hist))) * charge_step() AS low, unnest(charge_hist) AS n
        FROM query_table(if(source IS NULL AND bin_width % charge_step() = 0, 'spectra', 'no_spectra'))
        UNION ALL
        SELECT run, roc, port, channel, charge, 1
        FROM query_table(if(source IS NULL AND bin_width % charge_step() = 0, 'no_hits', coalesce(source, 'hits_once')))
    )
    WHERE n > 0 GROUP BY ALL
);
