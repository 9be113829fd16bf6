"""Python objects whose attributes and methods compiled code reaches through one pointer."""

import functools
import hashlib
import inspect
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)

from rtfilter.engine.jit import HELPER, source_digest

_SCALARS = (bool, int, float, complex, np.generic)
_CLASSES: dict[str, type] = {}  # by type name: Numba pickles types into its cache, so they hold no class


class StructType(types.Type):
    def __init__(self, name: str, fields: dict[str, tuple[Any, int]]) -> None:
        self.fields = fields  # attribute: (Numba type, byte offset)
        super().__init__(name)


register_model(StructType)(models.OpaqueModel)


@functools.cache
def _method(function: Any) -> Any:
    return numba.njit(**HELPER, forceinline=getattr(function, "forceinline", False))(function)


@functools.cache
def _method_template(name: str) -> type:
    def callee(struct: StructType) -> Any:
        return types.Dispatcher(_method(getattr(_CLASSES[struct.name], name)))

    class Method(AbstractTemplate):
        key = (StructType, name)
        this: StructType

        def generic(self, args: Any, keywords: Any) -> Any:
            plain = (self.this, *map(types.unliteral, args))  # or each constant argument compiles it anew
            return callee(self.this).get_call_type(self.context, plain, keywords).as_method()

    @lower_builtin(Method.key, StructType, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function = context.get_function(callee(signature.args[0]), signature)
        context.add_linking_libs(getattr(function, "libs", ()))
        return function(builder, args)

    return Method


@infer_getattr
class _Attributes(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:  # type: ignore[override]
        if name in struct.fields:
            return struct.fields[name][0]
        if inspect.isfunction(getattr(_CLASSES[struct.name], name, None)):
            return types.BoundFunction(_method_template(name), struct)
        return None


def _field(context: Any, builder: Any, struct: StructType, base: Any, name: str) -> tuple[Any, Any]:
    kind, offset = struct.fields[name]
    return kind, cgutils.pointer_add(builder, base, offset, context.get_data_type(kind).as_pointer())


@lower_getattr_generic(StructType)
def _get(context: Any, builder: Any, struct: StructType, base: Any, name: str) -> Any:
    return context.unpack_value(builder, *_field(context, builder, struct, base, name))


@lower_setattr_generic(StructType)
def _set(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    kind, pointer = _field(context, builder, signature.args[0], args[0], name)
    context.pack_value(builder, kind, context.cast(builder, args[1], signature.args[1], kind), pointer)


@unbox(StructType)
def _unbox(struct: StructType, instance: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(instance, "_address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(pointer)


def _header(array: np.ndarray) -> np.ndarray:
    """Numba's array header with no owner: the memory is borrowed."""
    return np.array((0, 0, array.size, array.itemsize, array.ctypes.data, *array.shape, *array.strides), np.intp)


@functools.cache  # Numba is slow to make a type, and a chain needs hundreds
def _array_type(dtype: np.dtype, dimensions: int) -> Any:
    return types.Array(numba.from_dtype(dtype), dimensions, "C")


def _describe(name: str, value: Any, tables: list[np.ndarray]) -> tuple[Any, np.ndarray]:
    """The Numba type and in-memory form of one attribute."""
    if isinstance(value, _SCALARS):
        scalar = np.array(value, np.float32 if type(value) is float else None)
        return numba.from_dtype(scalar.dtype), scalar
    if isinstance(value, Struct):
        return value._numba_type_, np.array(value._address, np.intp)
    if isinstance(value, np.ndarray) and value.flags.c_contiguous:
        return _array_type(value.dtype, value.ndim), _header(value)
    if isinstance(value, list) and len({item._numba_type_ for item in value}) == 1:
        tables.append(np.array([item._address for item in value], np.intp))
        return types.Array(value[0]._numba_type_, 1, "C"), _header(tables[-1])
    raise TypeError(f"{name} must be a number, a C-contiguous array, a Struct or a non-empty list of like Structs")


@functools.cache
def _struct_type(cls: type, fields: tuple[tuple[str, tuple[Any, int]], ...]) -> StructType:
    sources = [source_digest(base.__module__) for base in cls.__mro__[:-1]]
    name = f"{cls.__name__}_{hashlib.sha256(f'{fields}{sources}'.encode()).hexdigest()[:16]}"
    _CLASSES[name] = cls
    return StructType(name, dict(fields))


class _SharedAfterInit(type):
    def __call__(cls, *args: Any, **keywords: Any) -> Any:
        struct = super().__call__(*args, **keywords)
        struct._share()
        return struct


class Struct(metaclass=_SharedAfterInit):
    """The public attributes that `__init__` sets are shared with compiled code, which can call the methods too.

    An attribute is a number (a Python float becomes float32; use np.float64 for more), a C-contiguous array, a
    Struct, or a list of Structs of one kind. Names that start with an underscore stay in Python. Compiled code
    holds raw pointers, so whoever starts it must keep the Struct alive.
    """

    _address: int
    _numba_type_: StructType

    def _share(self) -> None:
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        scalars = [name for name, value in public.items() if isinstance(value, _SCALARS)]
        tables: list[np.ndarray] = []
        # Scalars come first, so that they can be copied without the pointers behind them.
        parts = {name: _describe(name, public[name], tables) for name in dict.fromkeys([*scalars, *public])}
        layout: Any = np.dtype([(name, raw.dtype, raw.shape) for name, (_, raw) in parts.items()], align=True)
        record = np.array([tuple(raw for _, raw in parts.values())], layout)
        fields = tuple((name, (kind, layout.fields[name][1])) for name, (kind, _) in parts.items())
        scalar_bytes = fields[len(scalars)][1][1] if len(scalars) < len(fields) else layout.itemsize
        for name in scalars:
            del vars(self)[name]
        vars(self).update(
            _tables=tables,
            _scalars={name: record[name] for name in scalars},
            _scalar_bytes=np.frombuffer(record, np.uint8, scalar_bytes),
            _address=record.ctypes.data,
            _numba_type_=_struct_type(type(self), fields),
        )

    def memory(self) -> Iterator[np.ndarray]:
        """All that a kernel can change, as byte views: scalars and writable arrays, nested Structs included."""
        yield vars(self)["_scalar_bytes"]
        for name in self._numba_type_.fields:
            value = vars(self).get(name)
            if isinstance(value, np.ndarray):
                if value.flags.writeable:
                    yield value.reshape(-1).view(np.uint8)
            elif value is not None:
                for child in value if isinstance(value, list) else [value]:
                    yield from child.memory()

    if not TYPE_CHECKING:  # or the type checker would accept any attribute

        def __getattr__(self, name: str) -> Any:
            try:
                return vars(self)["_scalars"][name].item()
            except KeyError:
                raise AttributeError(f"{type(self).__name__} has no attribute {name!r}") from None

        def __setattr__(self, name: str, value: Any) -> None:
            if name.startswith("_") or "_scalars" not in vars(self):
                vars(self)[name] = value
            elif name in self._scalars:
                self._scalars[name][0] = value
            elif vars(self).get(name) is not value:  # `a.x += 1` rebinds the same array
                raise AttributeError(f"{name} is shared with compiled code: write into it instead of rebinding it")
