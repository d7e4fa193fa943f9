# conda env create && conda activate kmresearch; then use the README's commands without ./run.
name: kmresearch
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.15
  - pip
  - pip:
      - -r requirements.lock
      - -e .
