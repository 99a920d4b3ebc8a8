"""What every tiling plan must satisfy, for the packages' property tests."""

from typing import Any

from .chips import Chip

CHANNEL_COUNTS = (1, 33, 1024, 5000)


def assert_covers_once(split: Any, chip: Chip) -> None:
    """Each task goes to one program, no program is idle, and an NPU has a core for each."""
    if split.tasks == 0:
        assert split.programs == 0, "empty input must launch nothing"
        return
    in_full_programs = (split.programs - 1) * split.tasks_per_program
    assert 1 <= split.tasks - in_full_programs <= split.tasks_per_program
    assert 1 <= split.programs <= (chip.cores if chip.kind == "npu" else 2**31 - 1)


def assert_tiles_cover(size: int, tile: int, tiles: int) -> None:
    """`tiles` tiles of a length that Triton accepts cover `size`, and none is spare."""
    assert tile.bit_count() == 1, f"{tile} is not a power of two"
    assert (tiles - 1) * tile < size <= tiles * tile


def assert_fits(tile_bytes: int, chip: Chip) -> None:
    """Live tiles fit the chip's buffer, twice over on an NPU, which double-buffers."""
    assert 0 < tile_bytes * (2 if chip.kind == "npu" else 1) <= chip.buffer_bytes


def assert_row_tiling(tiling: Any, chip: Chip, rows: int, channels: int, batches: int = 1) -> None:
    """All of the above for a `RowTiling`."""
    assert_covers_once(tiling.split, chip)
    assert_tiles_cover(rows, tiling.tile_rows, tiling.row_tiles)
    assert_tiles_cover(channels, tiling.tile_channels, tiling.channel_tiles)
    assert tiling.split.tasks == batches * tiling.row_tiles * tiling.channel_tiles
    assert channels % tiling.alignment == 0
    assert_fits(tiling.tile_rows * tiling.tile_channels * 4, chip)


def assert_launched(launch: Any, split: Any, **arguments: object) -> None:
    """A launch from `device_log` has the programs and tasks of `split`, and these arguments."""
    expected = {"tasks": split.tasks, "tasks_per_program": split.tasks_per_program, **arguments}
    assert launch.programs == split.programs
    assert {name: launch.arguments[name] for name in expected} == expected
