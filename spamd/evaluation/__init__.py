"""Replays labelled mail through the filter, and measures the verdicts."""
