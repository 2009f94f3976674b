"""Seeded random ONNX graphs, each compiled and held against NumPy in float64."""
