"""The innermost loop of a dense layer, written in vector instructions for whichever processor compiles it.

Activations lie neuron by neuron, each as LANES consecutive rows. A tile keeps up to four neurons of all those rows in
registers, so that one load of the inputs feeds twelve multiply-adds.
"""

from __future__ import annotations

from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic


def _register_width() -> int:
    features = config.CPU_FEATURES if config.CPU_FEATURES is not None else binding.get_host_cpu_features().flatten()
    return 16 if "+avx512f" in features else 8 if "+avx" in features else 4


_WIDTH = _register_width()
_REGISTERS = 3
LANES = _WIDTH * _REGISTERS


def _tile(neurons: int) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def tile(typing: Any, memory: Any, weights: Any, places: Any, slope: Any) -> Any:
        """With places = (source, inputs, weight, stride, start, target): target = leaky(start + weights * source)."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            memory, weights = (
                context.make_array(signature.args[at])(context, builder, arguments[at]).data for at in range(2)
            )
            source, inputs, weight, stride, start, target = cgutils.unpack_tuple(builder, arguments[2])
            vector = ir.VectorType(ir.FloatType(), _WIDTH)
            lane_type = ir.VectorType(ir.IntType(32), _WIDTH)
            multiply_add = cgutils.get_or_insert_function(
                builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{_WIDTH}f32"
            )

            def shifted(position: Any, by: int) -> Any:
                return builder.add(position, position.type(by))

            def register(row: Any, number: int) -> Any:
                position = shifted(builder.mul(row, row.type(LANES)), number * _WIDTH)
                return builder.bitcast(builder.gep(memory, [position]), vector.as_pointer())

            def broadcast(value: Any) -> Any:
                single = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
                return builder.shuffle_vector(single, single, lane_type(None))

            numbers = range(neurons * _REGISTERS)
            sums = [cgutils.alloca_once_value(builder, builder.load(register(start, at), align=4)) for at in numbers]
            with cgutils.for_range(builder, inputs) as loop:
                row = builder.add(source, loop.index)
                values = [builder.load(register(row, at), align=4) for at in range(_REGISTERS)]
                first = builder.add(weight, builder.mul(loop.index, stride))
                for neuron in range(neurons):
                    factor = broadcast(builder.load(builder.gep(weights, [shifted(first, neuron)])))
                    for value, total in zip(values, sums[neuron * _REGISTERS :], strict=False):
                        builder.store(builder.call(multiply_add, [value, factor, builder.load(total)]), total)
            leak = broadcast(arguments[3])
            for at in numbers:
                summed = builder.load(sums[at])
                leaked = builder.fmul(summed, leak)
                larger = builder.select(builder.fcmp_ordered(">", summed, leaked), summed, leaked)
                builder.store(larger, register(target, at), align=4)

        return types.void(memory, weights, places, types.float32), generate

    return tile


tile1, tile2, tile3, tile4 = (_tile(neurons) for neurons in range(1, 5))
