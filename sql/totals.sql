-- The totals of each run, with each slice taken once.  `errors` and `warnings` count faults in the files' structure.
--     FROM totals();
CREATE OR REPLACE MACRO totals(source := 'frames', port_source := 'ports', check_source := 'checks', input_source := 'inputs') AS TABLE
SELECT * REPLACE (n_events + n_other_events AS n_events)
FROM (SELECT run, coalesce(COLUMNS(* EXCLUDE run), 0)::BIGINT FROM (
    SELECT run, count(*) AS n_files, sum(n_bytes) AS file_size, sum(bytes_processed) AS bytes_processed,
        sum(n_records) AS n_records, sum(n_trailer_records) AS n_trailer_records,
        sum(n_events - n_frames) AS n_other_events
    FROM query_table(input_source) GROUP BY run
) LEFT JOIN (
    SELECT run, count(*) AS n_frames FROM run_frames(source := source) GROUP BY run
) USING (run) LEFT JOIN (
    SELECT run, count(*) AS n_events, sum(n_hits) AS n_hits, sum(non_fadc_words) AS non_fadc_words,
        count(*) FILTER (n_ais_entries > 0) AS frames_with_ais,
        count(*) FILTER (n_ais_entries > 1 AND n_ais_distinct = 1) AS frames_with_degenerate_ais
    FROM placed(source) GROUP BY run
) USING (run) LEFT JOIN (
    SELECT run, sum(n_banks) AS n_payload_banks, sum(n_empty_banks) AS n_empty_payload_banks,
        sum(n_unmapped_banks) AS n_unmapped_payload_banks, sum(n_words) AS n_payload_words,
        sum(n_flag_words) AS n_flag_words
    FROM query_table(port_source) GROUP BY run
) USING (run) LEFT JOIN (
    SELECT run, sum(count) FILTER (severity = 'error') AS errors,
        sum(count) FILTER (starts_with(name, 'bad_')) AS warnings
    FROM query_table(check_source) GROUP BY run
) USING (run))
ORDER BY run;
