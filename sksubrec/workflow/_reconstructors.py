"""Validating replacements for the functions and classes that a pickle of library objects names.

The originals trust their arguments. A dtype's state can declare raw bytes to be object pointers,
a SciPy distribution executes a string in its state, and a Path has methods that write files.
"""

import math
import pickle
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

_ALIGNED_STRUCT_FLAG = 0x80


class DisallowedContentError(pickle.UnpicklingError):
    """A pickle contains a type or an operation that is not on the allow-list."""


class Placeholder:
    """An object that the unpickler replaces with `build(state)` when its state has been read."""

    __slots__ = ()

    def build(self, state: Any) -> Any:
        """Discard the object."""
        return None


class JoblibArray(Placeholder):
    """The header that joblib writes before an array's data."""

    __slots__ = ()


class _Deferred(Placeholder):
    __slots__ = ("_build",)

    def __init__(self, build: Callable[[Any], Any]) -> None:
        self._build = build

    def build(self, state: Any) -> Any:
        return self._build(state)


class DistributionFamily(Placeholder):
    """A generator such as ``scipy.stats.loguniform``. Only its name is read from the file."""

    __slots__ = ()

    def build(self, state: Any) -> Any:
        from scipy import stats

        family = vars(stats).get(state["name"])
        if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
            raise DisallowedContentError(f"the distribution {state['name']!r:.100}")
        return family


class _FrozenDistribution(Placeholder):
    __slots__ = ()

    def build(self, state: Any) -> Any:
        from scipy import stats

        family = _check_type(state["dist"], stats.rv_continuous | stats.rv_discrete)
        arguments = [_check_type(value, int | float | np.number) for value in state["args"]]
        return family(*arguments, **state["kwds"])


def read_joblib_array(header: dict[str, Any], file: BinaryIO) -> NDArray[Any]:
    """Read the raw data that follows `header`, and return it in native byte order."""
    dtype = _check_plain_dtype(header["dtype"])
    if header.get("numpy_array_alignment_bytes") is not None:
        file.read(file.read(1)[0])
    # Pages are committed only as data arrives, so a forged shape costs no memory.
    shape = header["shape"]
    array = np.empty(_count_elements(shape), dtype)
    if file.readinto(array.view(np.uint8)) != array.nbytes:  # type: ignore[attr-defined]
        raise EOFError("The array data is truncated.")
    # With joblib's strides, which a model's fingerprint depends on.
    array = array.reshape(shape[::-1]).T if header["order"] == "F" else array.reshape(shape)
    return array if dtype.isnative else array.astype(dtype.newbyteorder("="))


def _count_elements(shape: tuple) -> int:
    return math.prod(_check_type(length, int) for length in shape)


def _check_type(value: Any, expected_type: Any) -> Any:
    if not isinstance(value, expected_type):
        raise pickle.UnpicklingError(f"Expected {expected_type}, got {type(value)}.")
    return value


def _check_plain_dtype(dtype: Any) -> Any:
    if _check_type(dtype, np.dtype).hasobject:
        raise DisallowedContentError("raw bytes declared as Python objects")
    return dtype


def _build_dtype(code: str, state: tuple) -> np.dtype:
    _, byte_order, subarray, names, fields, item_size, _, flags, *_ = state
    if names is not None:
        formats, offsets = ([fields[name][index] for name in names] for index in (0, 1))
        layout = {"names": names, "formats": formats, "offsets": offsets, "itemsize": item_size}
        layout["titles"] = [(*fields[name], None)[2] for name in names]
        return np.dtype(layout, align=bool(flags & _ALIGNED_STRUCT_FLAG))  # type: ignore[call-overload]
    dtype = np.dtype(code if subarray is None else subarray)
    if dtype.kind in "mM":
        raise DisallowedContentError(f"numpy.{dtype.type.__name__}")
    return dtype if byte_order == "|" else dtype.newbyteorder(byte_order)


def _build_array(array_type: Any, state: tuple) -> NDArray[Any]:
    _, shape, dtype, _, data, *_ = state
    expected_length = _count_elements(shape)
    if not _check_type(dtype, np.dtype).hasobject:
        expected_length *= dtype.itemsize
    if len(_check_type(data, list | bytes)) != expected_length:
        raise pickle.UnpicklingError(f"An array of shape {shape} has data of length {len(data)}.")
    array = np.empty(0, np.int8).view(array_type)
    array.__setstate__(state)
    return array


def _build_scalar(dtype: Any, data: bytes) -> Any:
    return np.ndarray((), _check_plain_dtype(dtype), _check_type(data, bytes))[()]


def _build_from_buffer(
    data: bytes, dtype: Any, shape: tuple, order: Any, axis_order: tuple | None = None
) -> NDArray[Any]:
    array = np.frombuffer(_check_type(data, bytes | bytearray), _check_plain_dtype(dtype))
    if order == "K" and axis_order is not None:
        return array.reshape(shape).transpose(axis_order)
    return array.reshape(shape, order=order)


def _create_bit_generator(generator_type: type) -> np.random.BitGenerator:
    if not issubclass(generator_type, np.random.BitGenerator):
        raise pickle.UnpicklingError(f"{generator_type} is not a bit generator.")
    return generator_type()


def _discard_method(owner: Any, _: str) -> None:
    # The state of a discrete distribution contains its own bound methods.
    if not isinstance(owner, DistributionFamily):
        raise DisallowedContentError("builtins.getattr")


# What a pickle may call, by the name of the original.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "builtins.complex": complex,
    "builtins.frozenset": lambda items: frozenset(_check_type(items, list)),
    "builtins.getattr": _discard_method,
    "builtins.range": range,
    "builtins.set": lambda items: set(_check_type(items, list)),
    "builtins.slice": slice,
    "collections.OrderedDict": lambda: OrderedDict(),
    "numpy.dtype": lambda code, *_: _Deferred(partial(_build_dtype, code)),
    "numpy._core.multiarray._reconstruct": lambda *_: _Deferred(partial(_build_array, np.ndarray)),
    "numpy._core.multiarray.scalar": _build_scalar,
    "numpy._core.numeric._frombuffer": _build_from_buffer,
    "numpy.ma.core._mareconstruct": lambda *_: _Deferred(partial(_build_array, np.ma.MaskedArray)),
    "numpy.random._pickle.__bit_generator_ctor": _create_bit_generator,
    "numpy.random._pickle.__generator_ctor": np.random.Generator,
    "numpy.random._pickle.__randomstate_ctor": lambda generator: np.random.RandomState(
        _check_type(generator, np.random.BitGenerator)
    ),
    "pathlib.PosixPath": PurePosixPath,
    "pathlib.PurePosixPath": PurePosixPath,
    # Protocol 2 has no opcode for bytes.
    "builtins.bytes": lambda: b"",
    "_codecs.encode": lambda text, _: _check_type(text, str).encode("latin-1"),
}
# What a pickle may instantiate without arguments, by the name of the original.
PLACEHOLDERS: dict[str, type[Placeholder]] = {
    "joblib._store_backends.FileSystemStoreBackend": Placeholder,
    "joblib.memory.Memory": Placeholder,
    "joblib.numpy_pickle.NumpyArrayWrapper": JoblibArray,
    "numpy.ma.MaskedArray": Placeholder,
    "numpy.ma.core.MaskedArray": Placeholder,
    "numpy.memmap": Placeholder,
    "numpy.ndarray": Placeholder,
    "numpy.vectorize": Placeholder,
    "scipy.stats._distn_infrastructure.rv_continuous_frozen": _FrozenDistribution,
    "scipy.stats._distn_infrastructure.rv_discrete_frozen": _FrozenDistribution,
}
