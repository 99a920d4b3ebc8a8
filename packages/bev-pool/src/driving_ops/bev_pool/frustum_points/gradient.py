"""The gradients of `frustum_points`, for models that refine their calibration.

Few models want them, so they are torch calls and not a kernel, which also gives second derivatives.
Products are written out because autocast would lower the precision of a matrix multiplication.
"""

import torch
from torch import Tensor


def frustum_gradients(
    grad: Tensor,
    image_size: list[int],
    intrinsics: Tensor,
    camera_to_ego: Tensor,
    depths: Tensor,
    post_rots: Tensor | None,
    post_trans: Tensor | None,
) -> dict[str, Tensor]:
    """Each argument's gradient, by name. Points are laid out as `[B, N, 3, depths * h * w]`."""
    if grad.device.type == "npu":
        grad = grad.float()  # enough, since no gradient depends on where the cameras stand
    dtype = grad.dtype
    v, u = (
        torch.arange(count, device=grad.device).to(dtype) * (size - 1) / torch.sym_max(count - 1, 1)
        for size, count in zip(image_size, grad.shape[3:5], strict=True)
    )
    planes = torch.meshgrid(depths.to(dtype), v, u, indexing="ij")
    pixels = torch.stack(planes[::-1]).flatten(1)
    if post_trans is not None:
        pixels = pixels - post_trans.to(dtype).unsqueeze(-1)
    undo = torch.eye(3, dtype=dtype, device=grad.device)
    if post_rots is not None:
        undo = _inverse(post_rots.to(dtype))
    uv, z = _product(undo, pixels).split([2, 1], -2)
    to_ray = _inverse(intrinsics.to(dtype))
    rays = _product(to_ray, torch.cat([uv * z, z], -2))

    grad_points = grad.flatten(2, 4).mT
    grad_pose = torch.cat([_product(grad_points, rays.mT), grad_points.sum(-1, keepdim=True)], -1)
    to_ego = _product(camera_to_ego[..., :3, :3].to(dtype), to_ray)
    grad_scaled = _product(to_ego.mT, grad_points)
    grad_uv, grad_z = grad_scaled.split([2, 1], -2)
    grad_undone = torch.cat([grad_uv * z, (grad_uv * uv).sum(-2, keepdim=True) + grad_z], -2)
    grad_pixels = _product(undo.mT, grad_undone)
    return {
        "intrinsics": -_product(grad_scaled, rays.mT),
        "camera_to_ego": torch.nn.functional.pad(grad_pose, (0, 0, 0, 1)),
        "depths": grad_pixels[:, :, 2].unflatten(-1, grad.shape[2:5]).sum((0, 1, 3, 4)),
        "post_rots": -_product(grad_pixels, torch.cat([uv, z], -2).mT),
        "post_trans": -grad_pixels.sum(-1),
    }


def _product(left: Tensor, right: Tensor) -> Tensor:
    return (left.unsqueeze(-1) * right.unsqueeze(-3)).sum(-2)


def _inverse(matrices: Tensor) -> Tensor:
    """Inverts 3 x 3 matrices by the adjugate, since torch's own inverse waits for the device."""
    columns = matrices.mT
    adjugate: Tensor = torch.linalg.cross(columns.roll(-1, -2), columns.roll(-2, -2))
    return adjugate / (adjugate[..., :1, :] * columns[..., :1, :]).sum(-1, keepdim=True)
