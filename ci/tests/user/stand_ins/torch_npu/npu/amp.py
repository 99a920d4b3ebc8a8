from torch.cpu.amp import GradScaler, autocast

__all__ = ["GradScaler", "autocast"]
