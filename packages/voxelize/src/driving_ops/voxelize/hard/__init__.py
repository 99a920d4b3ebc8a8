"""Internal: voxelization with caps on points and voxels, of one cloud or a batch."""
