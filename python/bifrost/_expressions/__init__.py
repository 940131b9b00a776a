"""NumPy's expressions as kernels, for fused functions and for arrays in cuda alike.

`calls` runs a function once on the stand-ins of `traced`. `ufuncs` and `functions` record what it
does as a `graph`, which `program` shares out among the kernels that `kernel` writes.
"""
