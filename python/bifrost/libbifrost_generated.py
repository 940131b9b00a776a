"""The original's build constants. Here they describe the host, since one build serves all."""

from bifrost import _native

_version = _native.driver_version()

BF_CUDA_ENABLED = int(_version > 0)
BF_CUDA_VERSION = float(f"{_version // 1000}.{_version % 1000 // 10}")
BF_GPU_MANAGEDMEM = BF_CUDA_ENABLED
BF_FLOAT128_ENABLED = 0
