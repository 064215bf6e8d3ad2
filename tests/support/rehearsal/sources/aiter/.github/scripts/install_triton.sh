#!/bin/sh
python -m pip uninstall --yes triton
python -m pip install --no-index amd-triton
