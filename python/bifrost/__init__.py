"""Real-time streams from radio telescopes: Python's side of the C++ engine."""

from bifrost import (
    _absent,
    _conjugates,  # noqa: F401
    _exit,
    address,
    affinity,
    blocks,
    core,
    das,
    device,
    device_numpy,
    fdmt,
    fft,
    fir,
    interpolate,
    linalg,
    memory,
    pipeline,
    proclog,
    ring,
    ring2,
    romein,
    special,
    stats,
    udp_socket,
    units,
    views,
)
from bifrost._arrays import DeviceMemoryError
from bifrost._devices import get_array_module, to_host, with_host_twin
from bifrost._native import VERSION, Cancelled, Error, rank_count, this_rank
from bifrost._registry import load_plugin
from bifrost.block_chainer import BlockChainer
from bifrost.functions import Elementwise, Reduction, fuse

# As in the original, these hide the modules of the same names, which `from` still reaches.
from bifrost.map import clear_map_cache, list_map_cache, map
from bifrost.ndarray import (
    asarray,
    empty,
    empty_like,
    from_dlpack,
    ndarray,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from bifrost.pipeline import BlockError, Pipeline, block_scope, get_default_pipeline
from bifrost.quantize import quantize
from bifrost.reduce import reduce
from bifrost.transpose import transpose
from bifrost.unpack import unpack

__version__: str = VERSION
__all__ = [
    "BlockChainer",
    "BlockError",
    "Cancelled",
    "DeviceMemoryError",
    "Elementwise",
    "Error",
    "Pipeline",
    "Reduction",
    "address",
    "affinity",
    "asarray",
    "block_scope",
    "blocks",
    "clear_map_cache",
    "core",
    "das",
    "device",
    "device_numpy",
    "empty",
    "empty_like",
    "fdmt",
    "fft",
    "fir",
    "from_dlpack",
    "fuse",
    "get_array_module",
    "get_default_pipeline",
    "interpolate",
    "linalg",
    "list_map_cache",
    "load_plugin",
    "map",
    "memory",
    "ndarray",
    "ones",
    "ones_like",
    "pipeline",
    "proclog",
    "quantize",
    "rank_count",
    "reduce",
    "ring",
    "ring2",
    "romein",
    "special",
    "stats",
    "this_rank",
    "to_host",
    "transpose",
    "udp_socket",
    "units",
    "unpack",
    "views",
    "with_host_twin",
    "zeros",
    "zeros_like",
]

_absent.explain_on_import()
_exit.install_hooks()
