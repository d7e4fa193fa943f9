"""An intrinsic that gathers rows into a transposed float32 tile."""

from llvmlite import ir
from numba import types

from kmresearch.engine.runtime.codegen import (
    INT32,
    Emitter,
    Lowering,
    NumbaType,
    TypingContext,
    define_intrinsic,
    emit_code,
)
from kmresearch.engine.runtime.simd import LANES

TILE = 2 * LANES  # Rows in a tile, whose shape is (d, TILE).


@define_intrinsic
def transpose_block(
    _: TypingContext,
    X: NumbaType,
    rows: NumbaType,
    start: NumbaType,
    origin: NumbaType,
    column: NumbaType,
    tile: NumbaType,
    offset: NumbaType,
    width: NumbaType,
) -> Lowering:
    """Transpose `(X[rows[start : start + LANES]] - origin)[:, column : column + width]`.

    The block is stored from `tile.flat[offset]` on. `width` is a constant power of 2.
    """
    count = width.literal_value

    def emit_transpose(emitter: Emitter) -> None:
        builder, shuffle = emitter.builder, emitter.shuffle_lanes
        first_column = emitter.get_scalar(4)
        d = emitter.context.make_array(origin)(emitter.context, builder, emitter.values[3]).nitems
        parts = []
        for lane in range(LANES):
            row = emitter.load_vector(1, builder.add(emitter.get_scalar(2), d.type(lane)), 1)
            row = builder.zext(builder.extract_element(row, INT32(0)), d.type)
            position = builder.add(builder.mul(row, d), first_column)
            parts.append(emitter.load_vector(0, position, count))
        while (size := parts[0].type.count) < LANES:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [shuffle(low, high, range(2 * size)) for low, high in pairs]
        shift = emitter.load_vector(3, first_column, count)
        shift = shuffle(shift, shift, [lane % count for lane in range(LANES)])
        parts = [builder.fsub(part, shift) for part in parts]
        if X.dtype == types.float64:
            parts = [builder.fptrunc(part, ir.VectorType(ir.FloatType(), LANES)) for part in parts]
        for _ in range(count.bit_length() - 1):  # Each round separates even from odd lanes.
            halves = [(i, range(odd, 2 * LANES, 2)) for odd in (0, 1) for i in range(0, count, 2)]
            parts = [shuffle(parts[i], parts[i + 1], lanes) for i, lanes in halves]
        for index, part in enumerate(parts):
            position = builder.add(emitter.get_scalar(6), d.type(index * TILE))
            builder.store(part, emitter.get_pointer(5, position, LANES), align=1)

    signature = types.void(X, rows, start, origin, column, tile, offset, width)
    return signature, emit_code(emit_transpose)
