"""The SIMD vector type, its operators, and helpers that define intrinsics in LLVM IR."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

# Numba's compiler objects have no static types.
type NumbaType = Any
type TypingContext = Any
type Intrinsic = Any  # A function that only kernels can call.
type Lowering = Any  # An intrinsic's signature and code generator, or None if the types mismatch.

INT32 = ir.IntType(32)

define_intrinsic: Callable[[Callable[..., Lowering]], Intrinsic] = intrinsic(prefer_literal=True)


class Vector(types.Type):
    """The Numba type of `lanes` values of one `dtype`."""

    def __init__(self, dtype: NumbaType, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


class Emitter:
    """Emits the LLVM instructions of one intrinsic. `index` selects one of its arguments."""

    def __init__(
        self, context: Any, builder: ir.IRBuilder, signature: Any, values: Sequence[ir.Value]
    ) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.types = signature.args

    def call_function(self, name: str, return_type: ir.Type, *arguments: ir.Value) -> ir.Value:
        prototype = ir.FunctionType(return_type, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, prototype, name)
        return self.builder.call(function, arguments)

    def shuffle_lanes(self, first: ir.Value, second: ir.Value, lanes: Sequence[int]) -> ir.Value:
        mask = ir.Constant(ir.VectorType(INT32, len(lanes)), list(lanes))
        return self.builder.shuffle_vector(first, second, mask)

    def get_scalar(self, index: int, dtype: NumbaType = types.intp) -> ir.Value:
        return self.context.cast(self.builder, self.values[index], self.types[index], dtype)

    def get_vector(self, index: int, vector_type: Vector) -> ir.Value:
        """Return an argument, broadcast to `vector_type` if it is a scalar."""
        if isinstance(self.types[index], Vector):
            return self.values[index]
        zero = ir.Constant(self.context.get_value_type(vector_type), None)
        scalar = self.get_scalar(index, vector_type.dtype)
        first = self.builder.insert_element(zero, scalar, INT32(0))
        return self.shuffle_lanes(first, first, [0] * vector_type.lanes)

    def get_pointer(
        self, index: int, offset: ir.Value, lanes: int, active_count: ir.Value | None = None
    ) -> ir.Value:
        """Return a vector pointer into an array. Bounds checks cover `active_count` lanes."""
        array_type, builder = self.types[index], self.builder
        array = self.context.make_array(array_type)(self.context, builder, self.values[index])
        if self.context.enable_boundscheck:
            count = active_count or offset.type(lanes)
            for position in offset, builder.add(offset, builder.sub(count, offset.type(1))):
                cgutils.do_boundscheck(self.context, builder, position, array.nitems)
        vector = self.context.get_value_type(Vector(array_type.dtype, lanes))
        return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())

    def load_vector(self, index: int, offset: ir.Value, lanes: int) -> ir.Value:
        vector = self.context.get_value_type(Vector(self.types[index].dtype, lanes))
        return self.builder.load(self.get_pointer(index, offset, lanes), align=1, typ=vector)

    def get_prefix_mask(self, index: int, lanes: int) -> tuple[ir.Value, ir.Value]:
        """Return `min(argument, lanes)` and the mask of that many leading lanes."""
        count = self.get_scalar(index)
        is_partial = self.builder.icmp_signed("<", count, count.type(lanes))
        counts = self.get_vector(index, Vector(types.int32, lanes))
        mask = self.builder.icmp_signed("<", ir.Constant(counts.type, list(range(lanes))), counts)
        return self.builder.select(is_partial, count, count.type(lanes)), mask


def emit_code(emit: Callable[[Emitter], ir.Value | None]) -> Callable:
    """Adapt a function of an `Emitter` to the signature of Numba's code generators."""
    return lambda context, builder, signature, values: emit(
        Emitter(context, builder, signature, values)
    )


def get_llvm_suffix(vector: Vector) -> str:
    """Return the type suffix of an overloaded LLVM intrinsic, such as `v8f32`."""
    kind = "f" if vector.dtype in types.real_domain else "i"
    return f"v{vector.lanes}{kind}{vector.dtype.bitwidth}"


def _define_operator(function: Callable, float_opcode: str, integer_opcode: str) -> None:
    """Define a binary operator on vectors. An opcode is an instruction or a comparison symbol."""
    is_comparison = not float_opcode[0].isalpha()

    class Template(AbstractTemplate):
        def generic(self, arguments: Sequence[NumbaType], keywords: dict) -> Any:
            vectors = [argument for argument in arguments if isinstance(argument, Vector)]
            if len(set(vectors)) == 1:
                mask = Vector(types.boolean, vectors[0].lanes)
                return (mask if is_comparison else vectors[0])(*arguments)

    def emit_operator(emitter: Emitter) -> ir.Value:
        vector = next(argument for argument in emitter.types if isinstance(argument, Vector))
        left, right = emitter.get_vector(0, vector), emitter.get_vector(1, vector)
        builder, is_float = emitter.builder, vector.dtype in types.real_domain
        if is_comparison:
            compare = builder.fcmp_ordered if is_float else builder.icmp_signed
            return compare(float_opcode, left, right)
        return getattr(builder, float_opcode if is_float else integer_opcode)(left, right)

    infer_global(function)(Template)
    for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *operands)(emit_code(emit_operator))


_define_operator(operator.add, "fadd", "add")
_define_operator(operator.sub, "fsub", "sub")
_define_operator(operator.mul, "fmul", "mul")
_define_operator(operator.truediv, "fdiv", "sdiv")
_define_operator(operator.or_, "or", "or_")
_define_operator(operator.lt, "<", "<")
_define_operator(operator.le, "<=", "<=")
_define_operator(operator.gt, ">", ">")
_define_operator(operator.eq, "==", "==")
