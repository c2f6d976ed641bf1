"""Numba's compiler, less the steps that larm's code has no use for. They are half of its time.

So in compiled code, `min` and `max` take two numbers, and no loop is unrolled, however short.
"""

from functools import cache
from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler, ir, typed_passes, untyped_passes
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.extending import intrinsic

# For closures, `with`, `raise`, literal loops and expressions of whole arrays.
_UNUSED_PASSES = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.RewriteSemanticConstants,
    untyped_passes.RewriteDynamicRaises,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,
    typed_passes.NoPythonSupportedFeatureValidation,
)


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Optimised once, as a whole. Numba would do so three times."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        if any(function.name.startswith("llvm.expect") for function in module.functions):
            super()._optimize_functions(module)  # The hint is lost unless it is next to its branch.

    def _optimize_final_module(self) -> None:
        options = binding.create_pipeline_tuning_options(speed_level=2)
        # The loops are short, and run faster as they are.
        options.loop_vectorization, options.loop_unrolling = True, False
        options.loop_interleaving = options.slp_vectorization = False
        builder = binding.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _HelperLibrary(_KernelLibrary):
    """Numba would optimise and emit each helper with all that it calls, again at every level."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Remembering:
    """A typing context that answers each question once. Inference asks most of them many times."""

    def __init__(self, typing: Any) -> None:
        self._typing, self.resolve_getattr = typing, cache(typing.resolve_getattr)
        self._signatures: dict[Any, Any] = {}

    def resolve_function_type(self, function: Any, arguments: Any, named: Any) -> Any:
        if (key := (function, tuple(arguments), *dict(named).items())) not in self._signatures:
            self._signatures[key] = self._typing.resolve_function_type(function, arguments, named)
        return self._signatures[key]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._typing, name)


_remembering = cache(_Remembering)


class KernelCompiler(compiler.CompilerBase):  # type: ignore[misc]
    library: type = _KernelLibrary

    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        library = self.library(target.codegen(), "larm")
        library.enable_object_caching()
        super().__init__(_remembering(typing), target, library, *rest)

    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [step for step in manager.passes if step[0] not in _UNUSED_PASSES]
        manager.add_pass_after(_InlineExtremes, untyped_passes.InlineInlinables)
        manager.finalize()
        return [manager]


class HelperCompiler(KernelCompiler):
    library = _HelperLibrary


def _extreme(order: str) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def extreme(typing: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            if hasattr(kind, "signed"):
                compare = builder.icmp_signed if kind.signed else builder.icmp_unsigned
            else:
                compare = builder.fcmp_ordered
            return builder.select(compare(order, *arguments[::-1]), *arguments[::-1])

        kind = typing.unify_types(first, second)
        return kind(kind, kind), generate

    return extreme


_EXTREMES = {"min": _extreme("<"), "max": _extreme(">")}


@register_pass(mutates_CFG=False, analysis_only=False)
class _InlineExtremes(FunctionPass):  # type: ignore[misc]
    """Numba would compile `min` and `max` as functions, anew for each pair of types."""

    _name = "larm_inline_extremes"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                if isinstance(found := assignment.value, ir.Global) and found.name in _EXTREMES:
                    found.name, found.value = "extreme", _EXTREMES[found.name]
        return True
