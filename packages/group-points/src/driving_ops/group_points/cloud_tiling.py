"""How the centres or slots of several clouds are cut into tiles that each lie in one cloud."""

from ._runtime.accelerator.tiling import ceil_div


def cloud_tasks(clouds: int, rows: int, tile_rows: int, *, stacked: bool) -> int:
    """The tasks for `rows` in all. `locate_rows` finds each one's place.

    The host never reads stacked counts, so it allows every cloud a partial tile, and one more for
    rows that the counts leave out. Spare tasks get no rows.
    """
    if rows == 0:
        return 0
    if stacked:
        return min(rows // tile_rows + clouds + 1, rows)
    return clouds * ceil_div(rows // clouds, tile_rows)
