"""What DrivingSDK's tests take from torch_npu."""
