"""Runs the code that documentation shows."""

import re
from pathlib import Path


def run_python_blocks(document: Path) -> int:
    """Runs the ```python blocks in order in one namespace, and returns how many there were."""
    text = document.read_text()
    blocks = list(re.finditer(r"^```python\n(.*?)^```$", text, re.MULTILINE | re.DOTALL))
    namespace = {"__name__": "__main__"}
    for block in blocks:
        # Padded, so that a traceback gives the document's line numbers.
        code = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(code, document, "exec"), namespace)
    return len(blocks)
