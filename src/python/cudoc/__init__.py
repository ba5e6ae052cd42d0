"""Figures of CUDA kernels for other documentation: see `cudoc.sphinx` and `cudoc.mkdocs`."""
