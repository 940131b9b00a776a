"""Functions and classes for every block and view in the engine's registry."""

import os
import sys
import types
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from bifrost import _native, _signatures
from bifrost._arrays import dtype_of
from bifrost._block import Block, BlockView, ring_of
from bifrost._headers import Header, HeaderTransform
from bifrost._pipeline import await_answer
from bifrost._signatures import BlockType
from bifrost._transfers import wrapped
from bifrost.DataType import DataType
from bifrost.ndarray import ndarray

# The original's modules that are not named after their one function.
_MODULES = {
    "binary_read": "binary_io",
    "binary_write": "binary_io",
    "deserialize": "serialize",
    "read_audio": "audio",
    "read_guppi_raw": "guppi_raw",
    "read_psrdada_buffer": "psrdada",
    "read_sigproc": "sigproc",
    "read_wav": "wav",
    "write_psrdada_buffer": "psrdada",
    "write_sigproc": "sigproc",
    "write_wav": "wav",
}


def _bind(
    kind: BlockType, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """Splits a call into the input, the engine's arguments and the scope's options."""
    if kind["name"] == "read_wav" and "sourcefiles" in kwargs:
        kwargs["filenames"] = kwargs.pop("sourcefiles")
    try:
        given = (
            _signatures.changed_defaults(kind)
            | _signatures.signature(kind).bind(*args, **kwargs).arguments
        )
    except TypeError as error:
        raise TypeError(f"{kind['name']}: {error}") from None
    arguments = {}
    for parameter in kind["parameters"]:
        value = given.get(_signatures.python_name(parameter["name"]))
        if parameter["type"] == "dtype" and value is not None:
            value = _type_name(kind["name"], value)
        elif parameter["type"] == "bool" and isinstance(value, int):
            value = bool(value)
        elif parameter["type"] == "array":
            value = _as_bytes(value)
        elif parameter["name"] == "buffer_key" and isinstance(value, int):
            value = f"{value:x}"
        if value is not None:
            arguments[parameter["name"]] = value
    if given.get("header_callback") is not None:
        arguments["header_callback"] = given["header_callback"]
    return given.get("iring", given.get("block")), arguments, given.get("options", {})


def _as_bytes(value: Any) -> Any:
    """An array in the form that the engine takes fastest. It names what is wrong with the rest."""
    if isinstance(value, ndarray):
        value = value.copy("system")
    try:
        array = np.asarray(value)
    except ValueError:
        return value
    if array.dtype.names == ("re", "im"):
        array = array["re"] + 1j * array["im"]
    if array.dtype.kind not in "biufc":
        return value
    array = array.astype(complex if array.dtype.kind == "c" else float)
    if isinstance(value, ndarray) and value.bf.conjugated:
        array = array.conj()
    return {"dtype": str(dtype_of(wrapped(array))), "shape": array.shape, "bytes": array.tobytes()}


def _type_name(block: str, dtype: Any) -> str | None:
    if isinstance(dtype, int):
        # A width. The engine keeps complex input complex, and by default unpacks to bytes.
        return None if (block, dtype) == ("unpack", 8) else f"i{dtype}"
    return str(DataType(dtype))


class NativeBlock(Block):
    """A block of the engine's, which runs without the GIL and fuses with its neighbours."""

    _kind: ClassVar[BlockType]

    def __init_subclass__(cls) -> None:
        for method in ("on_sequence", "on_data"):
            if method in vars(cls):
                raise TypeError(
                    f"a native block would never call {method}: derive from TransformBlock"
                )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        inputs, self._arguments, options = _bind(self._kind, args, kwargs)
        self._made: _native.LooseBlock | None = self._make()
        if self._arguments.get("gulp_nframe"):
            options["gulp_nframe"] = self._arguments["gulp_nframe"]
        is_source = self._kind["kind"] == "source"
        try:
            super().__init__(
                [] if is_source else inputs if isinstance(inputs, list | tuple) else [inputs],
                **options,
            )
        except TypeError as error:
            raise TypeError(
                f"{self._kind['name']}: {str(error).removeprefix('BlockScope.__init__() ')}"
            ) from None
        if self.irings:
            self.iring = self.irings[0]
        if self._kind["kind"] != "sink":
            space = self._made.output_space or (self.irings[0].space if self.irings else "system")
            self.orings = [self.create_ring(space=space)]
        if is_source:
            # A capture is to hear packets from now on.
            try:
                self.pipeline._added(self)
            except BaseException:
                self.pipeline.blocks.remove(self)
                raise

    def change(self, timeout_s: float = 10.0, **values: Any) -> dict[str, Any]:
        for parameter in self._kind["parameters"]:
            if parameter["type"] == "array" and parameter["name"] in values:
                values[parameter["name"]] = _as_bytes(values[parameter["name"]])
        return super().change(timeout_s, **values)

    def _make(self) -> _native.LooseBlock:
        if "header_callback" in self._arguments:
            given: dict[str, Any] = {"gulp_nframe": 0, "space": "system", "single": False}
            given |= self._arguments
            names = ("buffer_key", "gulp_nframe", "space", "single", "header_callback")
            return _native.LooseBlock.psrdada_source(*(given[name] for name in names))
        return _native.LooseBlock.registered(self._kind["name"], self._arguments)

    def _for_engine(self) -> _native.LooseBlock:
        made, self._made = self._made, None
        return made or self._make()


class CaptureMethods(NativeBlock):
    @property
    def addresses(self) -> list[str]:
        """Where it listens, with the ports that the kernel chose for port 0."""
        return self.pipeline._added(self).addresses


class DumpMethods(NativeBlock):
    def trigger(self, **request: Any) -> dict[str, Any]:
        """Asks for a dump while the pipeline runs, and waits for the answer.

        The keys are start (Unix seconds) or start_utc, duration_s, sequence, await_sequence, dm,
        ref_freq_mhz, name and notes.
        """
        return await_answer(self.pipeline._added(self).request_dump(request))


def _described(function: Callable[..., Any], kind: BlockType, module: str) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = kind["name"]
    function.__module__, function.__doc__ = module, _signatures.docstring(kind)
    vars(function).update(
        __signature__=_signatures.signature(kind), is_source=kind["kind"] == "source"
    )
    return function


def _with_names(view: _native.HeaderView, kind: str, axis: Any, names: Any) -> HeaderTransform:
    """For units that are a name for each entry, which the engine's views do not take."""

    def transform(header: Header) -> Header:
        result = view(header)
        units = result["_tensor"]["units"]
        is_label = isinstance(axis, str)
        units[
            header["_tensor"]["labels"].index(axis) + (kind == "add_axis") if is_label else axis
        ] = names
        return result

    return transform


def _view_function(kind: BlockType) -> Callable[..., Any]:
    def make_view(*args: Any, **kwargs: Any) -> BlockView:
        block, arguments, _ = _bind(kind, args, kwargs)
        ring_of(block)
        names = arguments.pop("units") if isinstance(arguments.get("units"), list | tuple) else None
        view = _native.HeaderView.registered(kind["name"], arguments)
        return BlockView(
            block,
            view if names is None else _with_names(view, kind["name"], arguments["axis"], names),
        )

    return _described(make_view, kind, "bifrost.views")


def _block_members(kind: BlockType) -> dict[str, Any]:
    base = {"capture": CaptureMethods, "dump": DumpMethods}.get(kind["name"], NativeBlock)
    members = {
        "_kind": kind,
        "__module__": "bifrost.blocks",
        "__doc__": _signatures.docstring(kind),
        "__signature__": _signatures.signature(kind),
    }
    block_class = type(_signatures.class_name(kind), (base,), members)

    def make_block(*args: Any, **kwargs: Any) -> Any:
        return block_class(*args, **kwargs)

    return {
        kind["name"]: _described(make_block, kind, "bifrost.blocks"),
        block_class.__name__: block_class,
    }


def add_views(namespace: dict[str, Any]) -> None:
    for kind in _native.block_types():
        if kind["kind"] == "view" and kind["name"] not in namespace:
            namespace[kind["name"]] = _view_function(kind)
            namespace["__all__"].append(kind["name"])


def add_blocks(namespace: dict[str, Any]) -> None:
    """Also as modules, for `from bifrost.blocks.copy import CopyBlock`."""
    for kind in _native.block_types():
        if kind["kind"] == "view" or kind["name"] in namespace:
            continue
        members = _block_members(kind)
        short_name = _MODULES.get(kind["name"], kind["name"])
        name = f"bifrost.blocks.{short_name}"
        module = sys.modules.setdefault(name, types.ModuleType(name))
        vars(module).update(members)
        if short_name != "serialize":
            namespace.setdefault(short_name, module)
        namespace.update(members)
        namespace["__all__"].extend(members)
        # The function hides the module, and so stands in for it.
        vars(members[kind["name"]]).update(members)


def load_plugin(library: str | os.PathLike[str]) -> list[str]:
    """Loads a C++ plug-in, adds its types to `blocks` and `views`, and returns their names."""
    names = _native.load_plugin(library)
    add_blocks(vars(sys.modules["bifrost.blocks"]))
    add_views(vars(sys.modules["bifrost.views"]))
    return names
