-- One row per frame, however many events its slices stand in.  A frame with no live stream was lost.
--     SELECT tick, n_hits FROM run_frames() WHERE len(live_streams) > 0;
CREATE OR REPLACE MACRO run_frames(source := 'frames', bins := 1) AS TABLE
SELECT run, file, byte_offset, frame, tick, bin, frame_period_ticks, is_split, n_hits, live_streams
FROM placed(source, bins := bins) WHERE NOT is_split
UNION ALL
SELECT run, min(file), arg_min(byte_offset, file), min(frame), min(tick), min(bin), frame_period_ticks, true,
    sum(n_hits)::BIGINT, list_sort(flatten(list(live_streams)))
FROM placed(source, bins := bins) WHERE is_split
GROUP BY run, epoch, number, frame_period_ticks;
