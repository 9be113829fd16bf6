"""How kernels are compiled and cached."""

import functools
import hashlib
import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from rtfilter.engine.pipeline import HelperCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# _nrt=False makes any allocation a compile error. Full fastmath would delete the checks for NaN.
REALTIME: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz", "arcp"}}
_IMPORT = re.compile(rb"^from (rtfilter[\w.]*) import", re.MULTILINE)


# For functions that only compiled code calls.
HELPER = {**REALTIME, "pipeline_class": HelperCompiler, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Makes a plain function callable from compiled code. Methods of a `Struct` need no decorator."""
    return register_jitable(**HELPER)(function)


def inlined(function: Function) -> Function:
    """A `kernel` (or method) that is always compiled into its caller: for the inside of hot loops."""
    vars(function)["forceinline"] = True
    return register_jitable(**HELPER, forceinline=True)(function)


@functools.cache
def _source(module: str) -> bytes:
    file = getattr(sys.modules[module], "__file__", None)
    return Path(file).read_bytes() if file and Path(file).is_file() else b""


@functools.cache
def source_digest(module: str) -> str:
    """Covers a module and all that it imports from rtfilter: Numba's own cache only watches a single file."""
    modules = [module]
    for name in modules:
        modules += sorted({found.decode() for found in _IMPORT.findall(_source(name))} - set(modules))
    options = f"{numba.config.BOUNDSCHECK}".encode()  # type: ignore[attr-defined]
    return hashlib.sha256(options + b"".join(map(_source, modules))).hexdigest()[:16]


def _keyed(function: Any, key: str) -> tuple[FunctionType, dict[str, Any]]:
    """A copy named after `key` gets cache files of its own, so they are never stale and processes cannot mix them."""
    copy = FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__)
    copy.__qualname__ = f"{function.__name__}_{key}"
    return copy, {**REALTIME, "cache": Path(function.__code__.co_filename).is_file()}


@functools.cache
def _dispatcher(function: Any, key: str) -> Any:
    copy, options = _keyed(function, key)
    options.update(nogil=True, no_cfunc_wrapper=True)
    return numba.njit(**options)(copy)


def compiled(function: Function) -> Function:
    """The way in from Python: a function, or a bound method of a `Struct`, compiled, cached and free of the GIL."""
    if inspect.ismethod(function):
        struct: Any = function.__self__
        return cast(Function, functools.partial(_dispatcher(function.__func__, struct._numba_type_.name), struct))
    return _dispatcher(function, source_digest(function.__module__))


def compiled_unchecked(method: Any, *examples: Any) -> Callable[..., Any]:
    """`compiled`, half a microsecond quicker per call, for a caller that vouches for the types of the `examples`."""
    call: Any = compiled(method)
    entry = call.func.compile(tuple(map(numba.typeof, (method.__self__, *examples))))
    return functools.partial(entry, method.__self__)


@functools.cache  # also keeps the machine code alive
def c_function(function: Any, signature: Any) -> Any:
    """Compiles to a C function, whose `.address` can be called from any thread."""
    key = hashlib.sha256(f"{signature}{source_digest(function.__module__)}".encode()).hexdigest()[:16]
    copy, options = _keyed(function, key)
    return numba.cfunc(signature, **options)(copy)
