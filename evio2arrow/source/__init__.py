"""The door to the data."""
