"""Packs a folder that checks and times compiled models on a machine with a GPU."""
