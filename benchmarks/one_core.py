"""Imported before anything else, this keeps every library to one thread."""

import os

os.environ.update(POLARS_MAX_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
