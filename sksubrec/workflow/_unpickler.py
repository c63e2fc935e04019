"""Read a joblib file without running code that the file chooses."""

import inspect
import io
import pickle
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path, PurePath
from typing import Any, BinaryIO, ClassVar, NoReturn

import numpy as np
from joblib.compressor import _COMPRESSORS
from sklearn.neighbors import BallTree, KDTree

from sksubrec.recognition import PretrainedEncoder
from sksubrec.workflow._allowed_types import Permission, resolve_global
from sksubrec.workflow._reconstructors import (
    DisallowedContentError,
    JoblibArray,
    Placeholder,
    read_joblib_array,
)

# scikit-learn calls the methods that these attributes name.
_METHOD_NAME_ATTRIBUTES = (
    *("_response_method", "response_method", "stack_method", "stack_method_"),
    *("chain_method", "chain_method_"),
)
_RESPONSE_METHODS = (
    *(None, "auto", "decision_function", "drop"),
    *("predict", "predict_log_proba", "predict_proba"),
)
_PREFIX_SIZE = 16
_BASE_DISPATCH: dict[int, Callable] = pickle._Unpickler.dispatch


def load_restricted(file: BinaryIO) -> Any:
    """Load as ``joblib.load`` does, with every estimator's `memory` set to None.

    Raise DisallowedContentError before using anything that is not on the allow-list.
    """
    instances: list[Any] = []
    prefix = file.read(_PREFIX_SIZE)
    file.seek(0)
    for compressor in _COMPRESSORS.values():
        if prefix.startswith(compressor.prefix):
            with io.BufferedReader(compressor.decompressor_file(file)) as decompressed:
                result = _RestrictedUnpickler(decompressed, instances).load()
            break
    else:
        result = _RestrictedUnpickler(file, instances).load()
    # Only now, since a pickle can still modify a container after it has become an attribute.
    for instance in instances:
        _sanitize_attributes(instance)
    return result


def _sanitize_attributes(instance: Any) -> None:
    attributes = vars(instance)
    # Cache entries are unrestricted pickles, so the file must not choose their directory.
    if "memory" in attributes:
        attributes["memory"] = None
    for name in ("param_grid", "param_distributions"):
        for grid in _as_list(attributes.get(name, [])):
            for parameter in [key for key in grid if key.split("__")[-1] == "memory"]:
                grid[parameter] = [None]
    for name in _METHOD_NAME_ATTRIBUTES:
        for method_name in _as_list(attributes.get(name)):
            if not isinstance(method_name, str | None) or method_name not in _RESPONSE_METHODS:
                raise DisallowedContentError(f"{name}={method_name!r:.100}")
    # A format-1 fingerprint depends on the type of this path.
    if isinstance(instance, PretrainedEncoder) and isinstance(attributes.get("model"), PurePath):
        instance.model = Path(instance.model)


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


@cache
def _is_method_name(cls: type, name: str) -> bool:
    if name.startswith("__") and name.endswith("__"):
        return True
    member = inspect.getattr_static(cls, name, None)
    # An instance attribute cannot shadow a data descriptor, and it is a cached_property's storage.
    if inspect.isdatadescriptor(member) or isinstance(member, cached_property):
        return False
    return callable(member) or hasattr(member, "__get__")


def _check_state(instance: Any, state: Any) -> None:
    cls: type = type(instance)
    class_name = cls.__name__
    if not hasattr(instance, "__dict__") or isinstance(instance, BallTree | KDTree):
        return  # An extension type, which copies its state into fields of fixed types.
    if type(state) is not dict:
        raise DisallowedContentError(f"a {type(state).__name__} as the state of a {class_name}")
    for name in state:
        if not isinstance(name, str) or _is_method_name(cls, name):
            raise DisallowedContentError(f"an attribute that replaces {class_name}.{name!s:.100}")


def _require_container(opcode: bytes, container_type: type, depth: int | None) -> Callable:
    """Restrict an opcode that inserts items, which otherwise calls a method of any object.

    The container is at index `depth` of the stack or, if that is None, just below the mark.
    """
    load_items = _BASE_DISPATCH[opcode[0]]

    def load_checked(self: Any) -> None:
        target = self.metastack[-1][-1] if depth is None else self.stack[depth]
        if not isinstance(target, container_type):
            raise DisallowedContentError(f"an insertion into a {type(target).__name__}")
        load_items(self)

    return load_checked


# The C unpickler lets a subclass override only find_class. joblib extends this class too.
class _RestrictedUnpickler(pickle._Unpickler):
    stack: list[Any]
    memo: dict[int, Any]
    read: Callable[[int], bytes]

    def __init__(self, file: BinaryIO, instances: list[Any]) -> None:
        super().__init__(file)
        self._file, self._instances = file, instances
        self._globals: dict[int, tuple[str, Permission]] = {}
        # Objects that this pickle created, by id. Only they may receive a state, and only once.
        self._unbuilt: dict[int, Any] = {}

    def find_class(self, module: str, name: str) -> Any:
        if not (module.isprintable() and all(map(str.isidentifier, name.split(".")))):
            raise pickle.UnpicklingError("Invalid name of a global.")
        value, permission = resolve_global(module, name)
        self._globals[id(value)] = f"{module}.{name}", permission
        return value

    def _check_permission(self, target: Any, required: Permission) -> None:
        name, permission = self._globals.get(id(target), (type(target).__name__, None))
        if permission is not required:
            raise DisallowedContentError(f"a call to {name}")

    def _push_new(self, instance: Any) -> None:
        self._unbuilt[id(instance)] = instance
        self.stack.append(instance)

    def _load_reduce(self) -> None:
        arguments, function = self.stack.pop(), self.stack.pop()
        self._check_permission(function, Permission.CALL)
        if type(arguments) is not tuple:
            raise pickle.UnpicklingError("The arguments of a call are not a tuple.")
        self._push_new(function(*arguments))

    def _load_newobj(self) -> None:
        _, cls = self.stack.pop(), self.stack.pop()
        self._check_permission(cls, Permission.INSTANTIATE)
        self._push_new(cls.__new__(cls))

    def _load_build(self) -> None:
        state, instance = self.stack[-1], self.stack[-2]
        if id(instance) not in self._unbuilt or isinstance(instance, np.ndarray):
            name, _ = self._globals.get(id(instance), (type(instance).__name__, None))
            raise DisallowedContentError(f"a modification of {name}")
        del self._unbuilt[id(instance)]
        if isinstance(instance, Placeholder):
            self.stack[-2:] = [self._replace_placeholder(instance, state)]
            return
        _check_state(instance, state)
        _BASE_DISPATCH[pickle.BUILD[0]](self)
        if hasattr(instance, "__dict__"):
            self._instances.append(instance)

    def _replace_placeholder(self, placeholder: Placeholder, state: Any) -> Any:
        if not isinstance(placeholder, JoblibArray):
            value = placeholder.build(state)
        elif state["dtype"].hasobject:
            # joblib writes an object array as a pickle of its own, inside the outer one.
            value = _RestrictedUnpickler(self._file, self._instances).load()
        else:
            value = read_joblib_array(state, self._file)
        for index in reversed(self.memo):
            if self.memo[index] is placeholder:
                self.memo[index] = value
                break
        return value

    def _load_bytearray(self) -> None:
        # The base class zero-fills the declared size before it reads any data.
        self.stack.append(bytearray(self.read(int.from_bytes(self.read(8), "little"))))

    def _instantiate(self, cls: Any, _: Any) -> NoReturn:
        raise DisallowedContentError("an INST or OBJ opcode")

    def _load_newobj_ex(self) -> NoReturn:
        raise DisallowedContentError("a NEWOBJ_EX opcode")

    def get_extension(self, code: int) -> NoReturn:
        # A cached extension would bypass find_class.
        raise DisallowedContentError(f"the pickle extension code {code}")

    dispatch: ClassVar[dict[int, Callable]] = _BASE_DISPATCH | {
        pickle.ADDITEMS[0]: _require_container(pickle.ADDITEMS, set, None),
        pickle.APPEND[0]: _require_container(pickle.APPEND, list, -2),
        pickle.APPENDS[0]: _require_container(pickle.APPENDS, list, None),
        pickle.BUILD[0]: _load_build,
        pickle.BYTEARRAY8[0]: _load_bytearray,
        pickle.NEWOBJ[0]: _load_newobj,
        pickle.NEWOBJ_EX[0]: _load_newobj_ex,
        pickle.REDUCE[0]: _load_reduce,
        pickle.SETITEM[0]: _require_container(pickle.SETITEM, dict, -3),
        pickle.SETITEMS[0]: _require_container(pickle.SETITEMS, dict, None),
    }
