"""SIMD intrinsics for kernels, built on LLVM's generic vectors so that they compile on any CPU.

Vectors support `+ - * / | < <= > ==`, and a scalar operand is broadcast. An offset is a flat index
into a C-contiguous array of any shape. Lane counts must be compile-time constants.
"""

import ctypes
import math
from collections.abc import Callable

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numpy.typing import DTypeLike

from kmresearch.engine.runtime.cache import NUMBA_CONFIG
from kmresearch.engine.runtime.codegen import (
    INT32,
    Emitter,
    Intrinsic,
    Lowering,
    NumbaType,
    TypingContext,
    Vector,
    define_intrinsic,
    emit_code,
    get_llvm_suffix,
)
from kmresearch.engine.runtime.jit import inline_kernel

type Combiner = Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]

CPU_FEATURES = (
    get_host_cpu_features() if NUMBA_CONFIG.CPU_FEATURES is None else NUMBA_CONFIG.CPU_FEATURES
).split(",")
LANES = 16 if "+avx512bw" in CPU_FEATURES else 8  # float32 lanes: one register, or two on Arm.
PRODUCTS_PER_LANE = 2 if "+avx2" in CPU_FEATURES else 1  # See `multiply_add_int16`.


def allocate_aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Return zeros aligned to a cache line, so that no vector load spans two lines."""
    buffer = np.zeros(math.prod(shape) + 32, dtype)
    address = ctypes.addressof(ctypes.c_char.from_buffer(buffer.data))
    return np.ndarray(shape, dtype, buffer, -address % 64)


def round_up(count: int, multiple: int = LANES) -> int:
    """Round `count` up to a multiple of `multiple`."""
    return -(-count // multiple) * multiple


@define_intrinsic
def broadcast(_: TypingContext, value: NumbaType, lanes: NumbaType) -> Lowering:
    """Return `value` in every lane."""
    result = Vector(types.unliteral(value), lanes.literal_value)
    return result(value, lanes), emit_code(lambda emitter: emitter.get_vector(0, result))


@define_intrinsic
def get_lane_indices(_: TypingContext, lanes: NumbaType) -> Lowering:
    """Return 0, 1, 2, ... as int32."""
    count = lanes.literal_value
    indices = ir.Constant(ir.VectorType(INT32, count), list(range(count)))
    return Vector(types.int32, count)(lanes), emit_code(lambda emitter: indices)


@define_intrinsic
def load(_: TypingContext, array: NumbaType, offset: NumbaType, lanes: NumbaType) -> Lowering:
    """Return `array.flat[offset : offset + lanes]`."""
    result = Vector(array.dtype, lanes.literal_value)
    emit_load = emit_code(
        lambda emitter: emitter.load_vector(0, emitter.get_scalar(1), result.lanes)
    )
    return result(array, offset, lanes), emit_load


def _get_row_type(array: NumbaType) -> Vector:
    return Vector(array.dtype, 64 * LANES // array.dtype.bitwidth)


@define_intrinsic
def load_row(_: TypingContext, array: NumbaType, index: NumbaType) -> Lowering:
    """Load row `index` of an array whose last axis fills two registers."""
    result = _get_row_type(array)

    def emit_load(emitter: Emitter) -> ir.Value:
        row = emitter.get_scalar(1)
        offset = emitter.builder.mul(row, row.type(result.lanes))
        return emitter.load_vector(0, offset, result.lanes)

    return result(array, index), emit_code(emit_load)


@define_intrinsic
def broadcast_like(_: TypingContext, value: NumbaType, array: NumbaType) -> Lowering:
    """Broadcast `value` to the type of `load_row(array, 0)`."""
    result = _get_row_type(array)
    signature = result(types.unliteral(value), array)
    return signature, emit_code(lambda emitter: emitter.get_vector(0, result))


@define_intrinsic
def load_partial(
    _: TypingContext, array: NumbaType, offset: NumbaType, count: NumbaType, lanes: NumbaType
) -> Lowering:
    """Load the first `count` (at least 1) lanes, and set the others to zero."""
    result = Vector(array.dtype, lanes.literal_value)

    def emit_masked_load(emitter: Emitter) -> ir.Value:
        active_count, mask = emitter.get_prefix_mask(2, result.lanes)
        zero = ir.Constant(emitter.context.get_value_type(result), None)
        pointer = emitter.get_pointer(0, emitter.get_scalar(1), result.lanes, active_count)
        name = f"llvm.masked.load.{get_llvm_suffix(result)}.p0"
        return emitter.call_function(name, zero.type, pointer, INT32(1), mask, zero)

    return result(array, offset, count, lanes), emit_code(emit_masked_load)


@define_intrinsic
def store(_: TypingContext, array: NumbaType, offset: NumbaType, vector: NumbaType) -> Lowering:
    """Set `array.flat[offset : offset + lanes] = vector`."""

    def emit_store(emitter: Emitter) -> None:
        pointer = emitter.get_pointer(0, emitter.get_scalar(1), vector.lanes)
        emitter.builder.store(emitter.values[2], pointer, align=1)

    if array.dtype == vector.dtype:
        return types.void(array, offset, vector), emit_code(emit_store)


@define_intrinsic
def store_partial(
    _: TypingContext, array: NumbaType, offset: NumbaType, count: NumbaType, vector: NumbaType
) -> Lowering:
    """Store the first `count` (at least 1) lanes."""

    def emit_masked_store(emitter: Emitter) -> None:
        active_count, mask = emitter.get_prefix_mask(2, vector.lanes)
        pointer = emitter.get_pointer(0, emitter.get_scalar(1), vector.lanes, active_count)
        name = f"llvm.masked.store.{get_llvm_suffix(vector)}.p0"
        emitter.call_function(name, ir.VoidType(), emitter.values[3], pointer, INT32(1), mask)

    if array.dtype == vector.dtype:
        return types.void(array, offset, count, vector), emit_code(emit_masked_store)


@define_intrinsic
def prefetch(_: TypingContext, array: NumbaType, offset: NumbaType) -> Lowering:
    """Prefetch the cache line of `array.flat[offset]`."""

    def emit_prefetch(emitter: Emitter) -> None:
        pointer = emitter.get_pointer(0, emitter.get_scalar(1), 1)
        address = emitter.builder.bitcast(pointer, cgutils.voidptr_t)
        emitter.call_function("llvm.prefetch.p0", ir.VoidType(), address, *map(INT32, (0, 3, 1)))

    return types.void(array, offset), emit_code(emit_prefetch)


@define_intrinsic
def convert(_: TypingContext, vector: NumbaType, dtype: NumbaType) -> Lowering:
    """Convert any vector to a float dtype, or round a float vector to an integer dtype."""
    result = Vector(dtype.dtype, vector.lanes)

    def emit_conversion(emitter: Emitter) -> ir.Value:
        builder, value = emitter.builder, emitter.values[0]
        target = emitter.context.get_value_type(result)
        if vector == result:
            return value
        if vector.dtype in types.integer_domain:
            return builder.sitofp(value, target)
        if result.dtype in types.integer_domain:
            name = f"llvm.rint.{get_llvm_suffix(vector)}"
            return builder.fptosi(emitter.call_function(name, value.type, value), target)
        return (builder.fpext if result.dtype == types.float64 else builder.fptrunc)(value, target)

    return result(vector, dtype), emit_code(emit_conversion)


@define_intrinsic
def reinterpret(_: TypingContext, vector: NumbaType, dtype: NumbaType) -> Lowering:
    """Bitcast to another dtype of the same size."""
    result = Vector(dtype.dtype, vector.lanes)

    def emit_bitcast(emitter: Emitter) -> ir.Value:
        return emitter.builder.bitcast(emitter.values[0], emitter.context.get_value_type(result))

    return result(vector, dtype), emit_code(emit_bitcast)


@define_intrinsic
def fma(_: TypingContext, a: NumbaType, b: NumbaType, c: NumbaType) -> Lowering:
    """Return `a * b + c`, fused if the CPU supports it. `a` must be a vector."""

    def emit_fma(emitter: Emitter) -> ir.Value:
        operands = [emitter.get_vector(index, a) for index in range(3)]
        name = f"llvm.fmuladd.{get_llvm_suffix(a)}"
        return emitter.call_function(name, operands[0].type, *operands)

    return a(a, b, c), emit_code(emit_fma)


@define_intrinsic
def multiply_add_int16(_: TypingContext, sums: NumbaType, a: NumbaType, b: NumbaType) -> Lowering:
    """Add `PRODUCTS_PER_LANE` int16 products to each int32 lane. A one-lane `b` is broadcast."""

    def emit_products(emitter: Emitter) -> ir.Value:
        builder, (total, left, right) = emitter.builder, emitter.values
        if b.lanes == PRODUCTS_PER_LANE:
            lane = builder.bitcast(right, ir.VectorType(ir.IntType(16 * PRODUCTS_PER_LANE), 1))
            right = builder.bitcast(emitter.shuffle_lanes(lane, lane, [0] * LANES), left.type)
        if PRODUCTS_PER_LANE == 1:
            product = builder.mul(builder.sext(left, total.type), builder.sext(right, total.type))
            return builder.add(total, product)
        if LANES == 16 and "+avx512vnni" in CPU_FEATURES:
            pairs = builder.bitcast(left, total.type), builder.bitcast(right, total.type)
            return emitter.call_function("llvm.x86.avx512.vpdpwssd.512", total.type, total, *pairs)
        name = "llvm.x86.avx512.pmaddw.d.512" if LANES == 16 else "llvm.x86.avx2.pmadd.wd"
        return builder.add(total, emitter.call_function(name, total.type, left, right))

    return sums(sums, a, b), emit_code(emit_products)


@define_intrinsic
def where(_: TypingContext, mask: NumbaType, a: NumbaType, b: NumbaType) -> Lowering:
    """Select `a` in the lanes of `mask`, and the vector `b` in the others."""

    def emit_select(emitter: Emitter) -> ir.Value:
        condition, _, other = emitter.values
        return emitter.builder.select(condition, emitter.get_vector(1, b), other)

    return b(mask, a, b), emit_code(emit_select)


def _define_unary(name: str) -> Intrinsic:
    def emit_call(emitter: Emitter) -> ir.Value:
        function = f"llvm.{name}.{get_llvm_suffix(emitter.types[0])}"
        return emitter.call_function(function, emitter.values[0].type, emitter.values[0])

    def apply_unary(_: TypingContext, vector: NumbaType) -> Lowering:
        return vector(vector), emit_code(emit_call)

    return define_intrinsic(apply_unary)


def _create_selector(comparison: str) -> Combiner:
    def select_operand(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
        is_integer = isinstance(a.type.element, ir.IntType)
        compare = builder.icmp_signed if is_integer else builder.fcmp_ordered
        return builder.select(compare(comparison, a, b), a, b)

    return select_operand


def _define_binary(combine: Combiner) -> Intrinsic:
    def emit_binary(emitter: Emitter) -> ir.Value:
        return combine(emitter.builder, emitter.values[0], emitter.get_vector(1, emitter.types[0]))

    def apply_binary(_: TypingContext, a: NumbaType, b: NumbaType) -> Lowering:
        return a(a, b), emit_code(emit_binary)

    return define_intrinsic(apply_binary)


def _define_reduction(combine: Combiner) -> Intrinsic:
    def emit_reduction(emitter: Emitter) -> ir.Value:
        value = emitter.values[0]
        while (half := value.type.count // 2) > 0:
            low = emitter.shuffle_lanes(value, value, range(half))
            high = emitter.shuffle_lanes(value, value, range(half, 2 * half))
            value = combine(emitter.builder, low, high)
        return emitter.builder.extract_element(value, INT32(0))

    def apply_reduction(_: TypingContext, vector: NumbaType) -> Lowering:
        return vector.dtype(vector), emit_code(emit_reduction)

    return define_intrinsic(apply_reduction)


sqrt, absolute = _define_unary("sqrt"), _define_unary("fabs")
# If either operand is NaN, these return the second.
minimum, maximum = (_define_binary(_create_selector(symbol)) for symbol in "<>")
reduce_min, reduce_max = (_define_reduction(_create_selector(symbol)) for symbol in "<>")
reduce_sum = _define_reduction(lambda builder, a, b: builder.fadd(a, b))


@define_intrinsic
def reduce_sums(_: TypingContext, vectors: NumbaType) -> Lowering:
    """Return the sums of a tuple of vectors as one vector. The tuple's length is a power of 2."""

    def emit_sums(emitter: Emitter) -> ir.Value:
        parts = cgutils.unpack_tuple(emitter.builder, emitter.values[0])
        while (lanes := parts[0].type.count) > vectors.count or len(parts) > 1:
            width = 2 * lanes if len(parts) > 1 else lanes
            parts = [
                emitter.builder.fadd(
                    emitter.shuffle_lanes(first, second, range(0, width, 2)),
                    emitter.shuffle_lanes(first, second, range(1, width, 2)),
                )
                for first, second in zip(parts[::2], parts[1::2] or parts, strict=True)
            ]
        return parts[0]

    return Vector(vectors.dtype.dtype, vectors.count)(vectors), emit_code(emit_sums)


@define_intrinsic
def gather(_: TypingContext, array: NumbaType, indices: NumbaType) -> Lowering:
    """Return `array[indices]`."""
    result = Vector(array.dtype, indices.lanes)

    def emit_gather(emitter: Emitter) -> ir.Value:
        builder = emitter.builder
        gathered = ir.Constant(emitter.context.get_value_type(result), None)
        for lane in map(INT32, range(result.lanes)):
            index = builder.zext(builder.extract_element(emitter.values[1], lane), ir.IntType(64))
            value = builder.extract_element(emitter.load_vector(0, index, 1), INT32(0))
            gathered = builder.insert_element(gathered, value, lane)
        return gathered

    return result(array, indices), emit_code(emit_gather)


@define_intrinsic
def shuffle(_: TypingContext, vector: NumbaType, indices: NumbaType) -> Lowering:
    """Return `vector[indices]`, for indices below the lane count. It is one instruction on x86."""

    def emit_shuffle(emitter: Emitter) -> ir.Value:
        builder, (source, source_lanes) = emitter.builder, emitter.values
        result = source
        for lane in map(INT32, range(vector.lanes)):
            value = builder.extract_element(source, builder.extract_element(source_lanes, lane))
            result = builder.insert_element(result, value, lane)
        return result

    return vector(vector, indices), emit_code(emit_shuffle)


@define_intrinsic
def to_bitmask(_: TypingContext, mask: NumbaType) -> Lowering:
    """Pack the lanes of a comparison into an integer, with lane 0 as the lowest bit."""

    def emit_bitmask(emitter: Emitter) -> ir.Value:
        packed = emitter.builder.bitcast(emitter.values[0], ir.IntType(mask.lanes))
        return emitter.builder.zext(packed, ir.IntType(64))

    return types.int64(mask), emit_code(emit_bitmask)


@define_intrinsic
def count_bits(_: TypingContext, integer: NumbaType) -> Lowering:
    """Return the number of set bits."""
    return integer(integer), emit_code(lambda emitter: emitter.builder.ctpop(emitter.values[0]))


@define_intrinsic
def count_trailing_zeros(_: TypingContext, integer: NumbaType) -> Lowering:
    """Return the position of the lowest set bit."""
    return integer(integer), emit_code(
        lambda emitter: emitter.builder.cttz(emitter.values[0], cgutils.false_bit)
    )


# For each byte: the positions of its set bits, followed by those of its clear bits.
_SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype("u4")


@inline_kernel
def compress_store(indices: np.ndarray, count: int, bitmask: int, first: int) -> int:
    """Append `first + lane` for each set bit, without branching, and return the new count.

    Up to `LANES` elements from `indices[count]` on are overwritten.
    """
    for lane in range(0, LANES, 8):
        byte = (bitmask >> lane) & 255
        store(indices, count, load(_SET_BITS, 8 * byte, 8) + (first + lane))
        count += count_bits(byte)
    return count
