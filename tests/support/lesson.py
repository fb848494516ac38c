"""A student's copy of the lesson."""

from pathlib import Path

import nbformat

LESSON = Path(__file__).parents[2] / "notebooks" / "00_smile_by_hand.ipynb"


def save_copy(path, attempt, last_cell):
    """Save it with no outputs, `attempt` as the body of `my_mask`, and one more cell at the end."""
    notebook = nbformat.read(LESSON, as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
        if "exercise" in cell.metadata.get("tags", []):
            cell.source = cell.source.replace("return None", attempt)
    notebook.cells.append(nbformat.v4.new_code_cell(last_cell))
    nbformat.write(notebook, path)
