-- The time that so many frames last.
--     SELECT seconds(15259, 65536, 1);
CREATE OR REPLACE MACRO seconds(n_frames, frame_period_ticks, tick_ns) AS
n_frames * (frame_period_ticks * tick_ns) * 1e-9;
