"""The part of the kit that travels. It needs only NumPy and `ingot`, and PyTorch if it is there."""
