# From the project's directory: conda env create -f environment.yml
# Conda gives Python and make; the libraries come from the one list in pyproject.toml.
name: movierec
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - make
  - pip
  - pip:
      - --prefer-binary
      - --constraint constraints.txt
      - --editable .[test]
