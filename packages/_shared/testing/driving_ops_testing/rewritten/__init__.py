"""Runs each NPU kernel as Huawei's compiler rewrote it, built for this machine's processor."""
