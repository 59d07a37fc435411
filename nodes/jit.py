"""How the kernels are compiled, and where the machine code is kept."""

import gc
import hashlib
import logging
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding as llvm
from numba.core import codegen, compiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Every fast-math liberty but those that assume away NaN and infinity, which mark "not known yet".
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "arcp", "nsz"}}


class _Unfinished(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into a kernel, and is optimised and assembled as part of it.

    That spares a quarter of the first run. A Numba that renames these hooks merely loses the gain.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        whole: Any = self._final_module  # type: ignore[has-type]
        self._final_module = whole.clone()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # for which LLVM emits nothing
        super()._finalize_final_module()
        self._final_module = whole


class _StepCompiler(compiler.Compiler):  # type: ignore[misc]
    """Numba would otherwise finish each step anew within every step above it."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), function.__name__)
        return super().compile_extra(function)


class _KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    """Explains the pause, and shortens it by collecting Numba's garbage less often."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        _announce()
        usual = gc.get_threshold()
        gc.set_threshold(100_000)
        try:
            return super().compile_extra(function)
        finally:
            gc.set_threshold(*usual)


class _EntryCompiler(_KernelCompiler):
    """For loops of a few turns, which vectorising and partial unrolling only make slower."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        usual, numba.config.LOOP_VECTORIZE = numba.config.LOOP_VECTORIZE, False
        llvm.set_option("", "-unroll-max-count=1")
        try:
            return super().compile_extra(function)
        finally:
            numba.config.LOOP_VECTORIZE = usual
            llvm.set_option("", f"-unroll-max-count={2**32 - 1}")  # LLVM's own limit


@cache
def _announce() -> None:
    logging.getLogger("nodes").info(
        "Compiling the kernels. They are kept, so each is compiled only once."
    )


def step(function: Function) -> Function:
    """Compile a function that only kernels call.

    It may not allocate. In return it counts no references, which would cost more than its maths.
    """
    bare = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(pipeline_class=_StepCompiler, **bare, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A step that is merged into its caller, since passing it all the tables costs too much."""
    compiled: Any = step(function)
    compiled.targetoptions["forceinline"] = True
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep its machine code for later runs."""
    options = {"pipeline_class": _KernelCompiler, "no_cfunc_wrapper": True, "nogil": True}
    return cast(Function, _cached(numba.njit, function, **options))


def entry(function: Function) -> Function:
    """Compile a kernel that, like a step, allocates nothing and counts no references."""
    options = {"pipeline_class": _EntryCompiler, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, _cached(numba.njit, function, **options))


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a function that kernels take as an argument, so one build serves all of its kind."""
    compiled = _cached(lambda **options: numba.cfunc(signature, **options), function)
    compiled._numba_type_ = numba.typeof(compiled)  # or each call of a kernel works it out anew
    return compiled


def _cached(compiler: Callable[..., Any], function: Callable[..., Any], **options: Any) -> Any:
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_cache_folder())
    try:
        return compiler(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # nowhere to write, so compile on every start
        return compiler(**_OPTIONS, **options)(function)
    finally:
        numba.config.CACHE_DIR = usual


@cache
def _cache_folder() -> Path:
    """A folder for this version of the kernels.

    Numba notices a change only in a kernel's own file, and would keep stale copies of its steps.
    """
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    digest = hashlib.sha256(b"".join(text for text in sources if b"nodes.jit" in text))
    root = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(root).expanduser() / "simnet" / digest.hexdigest()[:16]
