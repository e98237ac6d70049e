"""The processor's instruction to fetch memory ahead of its use, which numba does not offer."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_INT32 = ir.IntType(32)
_FOR_READING = _INT32(0)
_INTO_NEAREST_CACHE = _INT32(3)
_AS_DATA = _INT32(1)


def _type_prefetch(_typing_context: Any, array: Any, index: Any) -> tuple[Any, Any]:
    def write(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        fields = context.make_array(array)(context, builder, arguments[0])
        stride = builder.extract_value(fields.strides, 0)
        start = builder.bitcast(fields.data, cgutils.voidptr_t)
        address = builder.gep(start, [builder.mul(arguments[1], stride)])
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], function_type)
        builder.call(function, [address, _FOR_READING, _INTO_NEAREST_CACHE, _AS_DATA])
        return context.get_dummy_value()

    return types.void(array, types.uintp), write


prefetch: Any = intrinsic(_type_prefetch)
"""In a compiled loop, `prefetch(array, index)` starts to bring `array[index]` into the cache, and does not wait."""
