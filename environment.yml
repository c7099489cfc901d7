# conda env create -f environment.yml, from the checkout. pyproject.toml lists the packages
# (jupyterlab, papermill, tensorflow, scikit-learn, skrebate, seaborn, opencv and a few more).
name: rockutils
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - -r requirements.lock
      - -e .
