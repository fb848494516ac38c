"""Run the notebooks with their defaults, and keep the outputs. Names given choose which."""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parent

for path in sorted(FOLDER.glob("[0-9]*.ipynb")):
    if path.name.startswith(tuple(sys.argv[1:]) or ""):
        print(path.name, flush=True)
        notebook = nbformat.read(path, as_version=4)
        # Unlike papermill, this leaves no times or paths in the file. The first pass builds
        # whatever is missing, so that the second, which is kept, has no progress lines.
        for _ in range(2):
            NotebookClient(notebook, record_timing=False, coalesce_streams=True).execute(cwd=FOLDER)
        nbformat.write(notebook, path)
