"""The fused optimisers differ from torch's in speed, and in that they can clip gradients."""

import torch


class _Clipping:
    def clip_grad_norm_fused_(self, max_norm, norm_type=2):
        weights = [weight for group in self.param_groups for weight in group["params"]]
        return torch.nn.utils.clip_grad_norm_(weights, max_norm, norm_type)


class NpuFusedAdam(_Clipping, torch.optim.Adam):
    pass


class NpuFusedAdamW(_Clipping, torch.optim.AdamW):
    pass
