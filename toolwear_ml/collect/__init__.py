"""Turns a machine's live feed, or a log of it, into a data folder."""
