"""Builds and measurements, as functions that a worker runs the way pytest runs a test."""
