"""Where and how work is done: this process or Dask, kernels, indexes, random draws and statistics."""
