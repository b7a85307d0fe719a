-- Rows that have `roc`, `port` and `channel`, each with its row of a translation table; nulls where that has none.
--     WITH wires AS (SELECT 7 AS roc, 1 AS port, 0 AS channel, 2 AS sector) FROM with_cabling('wires') WHERE sector = 2;
CREATE OR REPLACE MACRO with_cabling(cabling_source, source := 'hits') AS TABLE
FROM query_table(source) LEFT JOIN query_table(cabling_source) USING (roc, port, channel);
