-- The hits of each board in each rate bin, as a list by channel.  One row per board and bin that has any.
-- The view `board_bins` has them for 256 bins, so that statistics and checks read `scalers` once between them.
--     SELECT bin, n_hits[13] AS on_channel_12 FROM binned_scalers(bins := 8) WHERE roc = 7 AND port = 3;
CREATE OR REPLACE MACRO binned_scalers(bins := 256) AS TABLE
SELECT run, roc, stream, port, bin, list_value(*COLUMNS('^ch\d')) AS n_hits, n_banks
FROM (
    SELECT run, roc, stream, port, bin, count(*) AS n_banks, sum(COLUMNS('^ch\d+$'))::BIGINT
    FROM placed('scalers', bins := bins) WHERE non_fadc_words = 0
    GROUP BY run, roc, stream, port, bin
);
