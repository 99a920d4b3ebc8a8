"""Tests and times the kernels on real hardware, offline; see docs/hardware.md.

All the work is done as pytest items in worker processes, so one mechanism saves, resumes and
isolates tests, builds and measurements alike. The parent process never imports torch.
"""
