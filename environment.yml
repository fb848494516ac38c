# Only what pip cannot supply. pyproject.toml lists the Python packages.
name: richcap
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - openjdk=11  # for METEOR and SPICE
  - maven  # fetches CoreNLP for SPICE
  - pip
  - pip:
      - --constraint versions.txt
      - --editable .[dev]
