"""`mmcv` and `mx_driving`: the two libraries' different `Voxelization` interfaces."""
