"""Runs the libFuzzer targets for the importers and the NumPy readers."""
