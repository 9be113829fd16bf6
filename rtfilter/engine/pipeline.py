"""Numba's compiler, adjusted for functions that only other compiled code calls."""

from typing import Any

from numba.core import codegen, compiler, compiler_machinery, typed_passes


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _InferenceAllowingViews(typed_passes.NopythonTypeInference):
    """Without its runtime Numba refuses to return an array. Here each is a view of memory that Python keeps alive."""

    _name = "rtfilter_type_inference"

    def run_pass(self, state: Any) -> bool:
        context, state.targetctx = state.targetctx, state.targetctx.subtarget(enable_nrt=True)
        try:
            return super().run_pass(state)
        finally:
            state.targetctx = context


class _LinkOnlyLibrary(codegen.JITCodeLibrary):
    """Numba would optimise each helper and make machine code of it, and then do both again inside every caller."""

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _LoweringForLinking(typed_passes.NativeLowering):
    _name = "rtfilter_lowering"

    def run_pass(self, state: Any) -> bool:
        state.library = _LinkOnlyLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        state.flags.no_compile = True
        super().run_pass(state)
        # Never called: it is the key to the library, and must be a built-in function of its own.
        state["cr"] = state["cr"]._replace(cfunc=object().__dir__)
        state.targetctx.insert_user_function(state["cr"].cfunc, state["cr"].fndesc, [state.library])
        return True


class HelperCompiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        swap = {
            typed_passes.NopythonTypeInference: _InferenceAllowingViews,
            typed_passes.NativeLowering: _LoweringForLinking,
        }
        pipeline.passes = [(swap.get(step, step), about) for step, about in pipeline.passes]
        pipeline.finalize()
        return [pipeline]
