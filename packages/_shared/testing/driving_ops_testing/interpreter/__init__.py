"""Runs each kernel as it is written, in Triton's interpreter."""
