"""Results in the forms that other tools take.

stream_stats   pyevio's StreamStats, and its npz
"""
