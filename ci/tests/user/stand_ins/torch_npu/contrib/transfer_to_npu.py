"""Importing the real one makes CUDA mean the NPU. Here both mean the CPU already."""
