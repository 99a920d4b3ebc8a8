"""Runs each NPU kernel's final IR, linked with Huawei's op library, on a model of a 910B core.

The model is in `core/`, and `core/instruction_set.h` is the place to start.
"""
