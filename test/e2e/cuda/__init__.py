"""What the tests of the CUDA target share."""
