"""The innermost loop of a dense layer, written in vector instructions for whichever processor compiles it.

`memory` is a flat float32 array made of lines. A line holds one feature or neuron for LANES consecutive rows, and
fills three vector registers. A tile keeps the lines of up to four neurons in registers, so that loading one line of
input feeds twelve multiply-adds.

`tileN(memory, weights, places, slope)` computes N neurons: their starting sums, plus the weighted inputs, through a
ReLU whose negative side has the given slope. `places` holds six integers:

    source        the line of the first input
    inputs        the number of inputs
    first_weight  the position in `weights` of the weight from the first input to the first neuron
    stride        how far apart in `weights` two consecutive inputs lie, which is the layer's width
    start         the line of the first neuron's starting sum, such as its bias
    target        the line that receives the first neuron
"""

from __future__ import annotations

from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic


def _floats_per_register() -> int:
    features = config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    if "+avx512f" in features:
        return 16
    if "+avx" in features:
        return 8
    return 4


_REGISTER_FLOATS = _floats_per_register()
_REGISTERS_PER_LINE = 3
LANES = _REGISTER_FLOATS * _REGISTERS_PER_LINE

_FLOAT_BYTES = 4
_VECTOR = ir.VectorType(ir.FloatType(), _REGISTER_FLOATS)


class _TileWriter:
    """Writes a tile's instructions with LLVM's builder. Its methods take and return LLVM values, not numbers."""

    def __init__(self, builder: Any, memory: Any, weights: Any) -> None:
        self._builder = builder
        self._memory = memory
        self._weights = weights

    def write(self, neurons: int, places: Any, slope: Any) -> None:
        builder = self._builder
        source, inputs, first_weight, stride, start, target = cgutils.unpack_tuple(builder, places)
        register_count = neurons * _REGISTERS_PER_LINE
        sums = [cgutils.alloca_once_value(builder, self._load(start, number)) for number in range(register_count)]

        with cgutils.for_range(builder, inputs) as loop:
            input_line = builder.add(source, loop.index)
            values = [self._load(input_line, number) for number in range(_REGISTERS_PER_LINE)]
            weights_of_input = builder.add(first_weight, builder.mul(loop.index, stride))
            for neuron in range(neurons):
                weight_address = builder.gep(self._weights, [self._plus(weights_of_input, neuron)])
                weight = self._broadcast(builder.load(weight_address))
                for number, value in enumerate(values):
                    self._add_product(sums[neuron * _REGISTERS_PER_LINE + number], value, weight)

        # For a slope between 0 and 1, a ReLU is the larger of x and slope * x.
        slopes = self._broadcast(slope)
        for number in range(register_count):
            summed = builder.load(sums[number])
            sloped = builder.fmul(summed, slopes)
            larger = builder.select(builder.fcmp_ordered(">", summed, sloped), summed, sloped)
            builder.store(larger, self._address(target, number), align=_FLOAT_BYTES)

    def _add_product(self, total: Any, first: Any, second: Any) -> None:
        builder = self._builder
        signature = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        multiply_add = cgutils.get_or_insert_function(builder.module, signature, f"llvm.fmuladd.v{_REGISTER_FLOATS}f32")
        builder.store(builder.call(multiply_add, [first, second, builder.load(total)]), total)

    def _load(self, line: Any, register: int) -> Any:
        return self._builder.load(self._address(line, register), align=_FLOAT_BYTES)

    def _address(self, line: Any, register: int) -> Any:
        """Where a register's values lie. Registers are counted from the start of the line, and on into later lines."""
        line_start = self._builder.mul(line, line.type(LANES))
        position = self._plus(line_start, register * _REGISTER_FLOATS)
        return self._builder.bitcast(self._builder.gep(self._memory, [position]), _VECTOR.as_pointer())

    def _plus(self, value: Any, constant: int) -> Any:
        return self._builder.add(value, value.type(constant))

    def _broadcast(self, value: Any) -> Any:
        """A vector with the value in every element."""
        in_first_element = self._builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
        all_zeros = ir.VectorType(ir.IntType(32), _REGISTER_FLOATS)(None)
        return self._builder.shuffle_vector(in_first_element, in_first_element, all_zeros)


def _tile(neurons: int) -> Any:
    """A function for compiled code to call. Numba puts the tile's instructions in place of the call."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        memory, weights, places, slope = arguments
        memory_data = context.make_array(signature.args[0])(context, builder, memory).data
        weights_data = context.make_array(signature.args[1])(context, builder, weights).data
        _TileWriter(builder, memory_data, weights_data).write(neurons, places, slope)

    @intrinsic  # type: ignore[untyped-decorator]
    def tile(typing_context: Any, memory: Any, weights: Any, places: Any, slope: Any) -> Any:
        return types.void(memory, weights, places, types.float32), generate

    return tile


tile1 = _tile(1)
tile2 = _tile(2)
tile3 = _tile(3)
tile4 = _tile(4)
