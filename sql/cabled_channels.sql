-- The rows of `channels` with a translation table's columns.  In a crate that the table names, a channel that it
-- lacks is uncabled, unless it is hot: that one still belongs on the list of channels to exclude.
--     WITH judged AS (FROM channels()), wires AS (SELECT 7 AS roc, 1 AS port, 0 AS channel) FROM cabled_channels('judged', 'wires');
CREATE OR REPLACE MACRO cabled_channels(channel_source, cabling_source) AS TABLE
WITH rejudged AS (
    SELECT own.* REPLACE (
        if(status != 'hot' AND listed IS NULL AND roc IN (SELECT roc FROM query_table(cabling_source)), 'uncabled', status) AS status
    )
    FROM query_table(channel_source) AS own
    LEFT JOIN (SELECT roc, port, channel, true AS listed FROM query_table(cabling_source)) USING (roc, port, channel)
)
FROM with_cabling(cabling_source, source := 'rejudged')
ORDER BY run, roc, port, channel;
