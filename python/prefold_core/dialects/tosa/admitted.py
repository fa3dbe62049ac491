"""TOSA's table. Exporters use more types than the specification's profiles, and mean the same formulas on them."""

from functools import partial

from prefold_core.dialects.core import words
from prefold_core.dialects.rewriting import create
from prefold_core.dialects.table import ANY, Row, Table, Tolerance, rows
from prefold_core.dialects.tosa import elementwise, limits, lookups, reductions
from prefold_core.dialects.tosa.elementwise import checked, comparison, on_elements
from prefold_core.dialects.tosa.limits import known, one_type, ranked, signatures, static, zero_points
from prefold_core.dialects.tosa.modifiers import SHAPE_ARITHMETIC, as_constant_shape
from prefold_core.dialects.tosa.writer import written
from prefold_core.ir.bindings import Operation, bindings_of

_BOOLEAN, _FLOATS, _F8 = words("i1"), words("f16 bf16 f32 f64"), words("f8E4M3FN f8E5M2")
_SIGNED, _UNSIGNED = words("i4 i8 i16 i32 i48 i64"), words("ui4 ui8 ui16 ui32 ui64")
_INTEGERS = _SIGNED | _UNSIGNED
_NUMBERS = _INTEGERS | _FLOATS
_ORDERED = _NUMBERS | _F8 | _BOOLEAN
# A cast may read these. Whether one that writes them saturates depends on the specification's version.
ONLY_READ = words("f4E2M1FN f6E2M3FN f6E3M2FN f8E8M0FNU f8E4M3FNUZ f8E5M2FNUZ")
_MOVED = _ORDERED | ONLY_READ
_COMPILED = _MOVED - {"i48"}  # for the ops that lower to loops

_FLAG = "false", "true"
_AXIS = {"axis": ANY}
_NAN_MODE = {"nan_mode": ["#tosa.nan_mode<PROPAGATE>", "#tosa.nan_mode<IGNORE>"]}
_ROUNDING = {"rounding_mode": ["#tosa.rounding_mode<SINGLE_ROUND>", "#tosa.rounding_mode<DOUBLE_ROUND>"]}
_WINDOW = dict.fromkeys(["kernel", "stride", "pad"], ANY)
# The corrections accumulate in a type that is at least as wide, which the specification allows.
_ACCUMULATOR = {"acc_type": ["i32", "i48", "f16", "f32"]}

_LIBRARY = Tolerance(ulps=1)
_SUM = Tolerance(ulps=4, sums=True, signed_zeros=False)
_EITHER_ZERO = Tolerance(signed_zeros=False)


def _named(names: str, like: Row) -> list[Row]:
    return rows(words(names, "tosa."), like)


def _scalar_condition(op: Operation) -> None:
    """A branch's or a loop's condition may have any shape of one element, but the lowering only takes rank 0."""
    user = op if op.name == "tosa.cond_if" else list(op.regions[0].blocks[0].operations)[-1].operation
    if (condition := user.operands[0]).type.has_rank and condition.type.rank:
        with bindings_of(op).ir.InsertionPoint(user):
            (user.operands[0],) = create(op, "tensor.collapse_shape", ["tensor<i1>"], [condition], reassociation="[]")


_STRUCTURE = [
    *_named("identity reshape slice", Row("", _MOVED)),
    *_named("cond_if while_loop", Row("", _COMPILED, {}, [ranked], _scalar_condition)),
    Row("tosa.yield", _COMPILED),
    *_named("concat reverse", Row("", _MOVED, _AXIS)),
    Row("tosa.const", _MOVED, {"values": ANY}),
    Row("tosa.transpose", _MOVED, {"perms": ANY}),
    Row("tosa.pad", _MOVED, limits=[limits.sizes_from(0)]),
    Row("tosa.tile", _MOVED, limits=[limits.sizes_from(1)]),
    Row("tosa.const_shape", frozenset(), {"values": ANY}),
    Row("tosa.dim", _MOVED, _AXIS, [limits.defined_shape], as_constant_shape),
    *rows(
        [*SHAPE_ARITHMETIC, "tosa.concat_shape"], Row("", frozenset(), {}, [limits.defined_shape], as_constant_shape)
    ),
]

_ALIKE = [ranked, one_type]
_PRODUCTS = [f"{a} {a} {a}" for a in _NUMBERS | _BOOLEAN] + [
    f"{a} {a} {wide}" for a in ("i8", "i16", "i32") for wide in ("i16", "i32", "i64") if int(wide[1:]) > int(a[1:])
]
_ELEMENTWISE = [
    *_named("ceil floor reciprocal", Row("", _FLOATS)),
    *_named("cos erf exp log pow rsqrt sin tanh", Row("", _FLOATS, tolerance=_LIBRARY)),
    *_named("logical_and logical_not logical_or logical_xor", Row("", _BOOLEAN)),
    *_named("bitwise_and bitwise_not bitwise_or bitwise_xor", Row("", _INTEGERS | _BOOLEAN)),
    *_named("clz logical_left_shift logical_right_shift", Row("", _INTEGERS)),
    Row("tosa.intdiv", words("i32 i64")),
    Row("tosa.select", _MOVED),
    Row("tosa.add", _NUMBERS, {}, _ALIKE, checked("add")),
    Row("tosa.sub", _NUMBERS, {}, _ALIKE, checked("sub")),
    Row("tosa.equal", _ORDERED, {}, _ALIKE, comparison("eq")),
    Row("tosa.greater", _ORDERED, {}, _ALIKE, comparison("gt")),
    Row("tosa.greater_equal", _ORDERED, {}, _ALIKE, comparison("ge")),
    Row("tosa.maximum", _ORDERED, _NAN_MODE, _ALIKE, on_elements(elementwise.maximum, 2)),
    Row("tosa.minimum", _ORDERED, _NAN_MODE, _ALIKE, on_elements(elementwise.minimum, 2)),
    Row(
        "tosa.clamp", _NUMBERS, _NAN_MODE | {"min_val": ANY, "max_val": ANY}, _ALIKE, on_elements(elementwise.clamp, 1)
    ),
    Row("tosa.abs", _SIGNED | _FLOATS | _F8, {}, _ALIKE, on_elements(elementwise.absolute, 1)),
    Row("tosa.negate", _SIGNED | _FLOATS | _F8, {}, [*_ALIKE, zero_points(1, 2)], on_elements(elementwise.negate, 1)),
    Row("tosa.sigmoid", _FLOATS, {}, _ALIKE, on_elements(elementwise.sigmoid, 1), Tolerance(ulps=2)),
    Row("tosa.arithmetic_right_shift", _SIGNED, {"round": _FLAG}, _ALIKE, on_elements(elementwise.shift_right, 2)),
    Row(
        "tosa.cast",
        _MOVED,
        {"input_unsigned": ["false"]},
        [ranked, signatures([], _ORDERED)],
        on_elements(elementwise.cast, 1),
    ),
    Row(
        "tosa.mul",
        _NUMBERS | _BOOLEAN,
        limits=[ranked, signatures([0, 1], _PRODUCTS), known(2), limits.product_shift],
        correction=on_elements(elementwise.multiply, 2),
    ),
    Row(
        "tosa.apply_scale",
        words("i8 i16 i32 i48"),
        _ROUNDING,
        [ranked, signatures([0, 1, 2], ["i32 i32 i8 i32", "i32 i16 i8 i32", "i48 i16 i8 i32"])],
        on_elements(elementwise.apply_scale, 3),
    ),
    Row(
        "tosa.rescale",
        words("i8 i16 i32 i48 ui8 ui16"),
        _ROUNDING | dict.fromkeys(["scale32", "per_channel", "input_unsigned", "output_unsigned"], _FLAG),
        [ranked, known(3, 4), limits.rescale_modes],
        written(elementwise.rescale),
    ),
]

# The types of two factors, and of the sum of their products.
FACTORS = [
    *("i8 i8 i32", "i8 i4 i32", "i16 i8 i48", "i16 i16 i48", "i16 i16 i32", "i32 i32 i32", "i64 i64 i64"),
    *("f16 f16 f16", "f16 f16 f32", "bf16 bf16 bf16", "bf16 bf16 f32", "f32 f32 f32", "f64 f64 f64"),
    *(f"{narrow} {narrow} {wide}" for narrow in sorted(_F8) for wide in ("f16", "f32")),
]
_FACTOR_TYPES = words(" ".join(FACTORS))
_ALONG_AXIS = [*_ALIKE, limits.has_axis]
_CONVOLUTION = Row(
    "",
    _FACTOR_TYPES,
    _ACCUMULATOR | {"pad": ANY, "stride": ANY, "dilation": ANY, "local_bound": _FLAG},
    [static, signatures([0, 1], FACTORS), zero_points(3, 4)],
    written(reductions.convolution),
    _SUM,
)
_MAX_POOL = Row(
    "tosa.max_pool2d",
    _NUMBERS | _F8,
    _WINDOW | _NAN_MODE,
    [static, one_type, limits.windows_meet_image],
    written(reductions.max_pool),
    _EITHER_ZERO,
)
_AVERAGE_POOL = Row(
    "tosa.avg_pool2d",
    words("i8 i16 f16 bf16 f32"),
    _WINDOW | _ACCUMULATOR,
    [static, one_type, zero_points(1, 2), limits.windows_meet_image],
    written(reductions.average_pool),
    _SUM,
)
# The floor is for the terms that cancel, which the sums' own rule does not find in a spectrum.
_FOURIER = Row(
    "tosa.rfft2d",
    words("f32"),
    {"local_bound": _FLAG},
    [static, one_type],
    written(reductions.fourier),
    Tolerance(ulps=1, floor=1, signed_zeros=False),
)
_REDUCTIONS = [
    *_named("reduce_all reduce_any", Row("", _BOOLEAN, _AXIS)),
    *(
        Row(
            f"tosa.reduce_{kind}",
            _ORDERED,
            _AXIS | _NAN_MODE,
            _ALONG_AXIS,
            written(partial(reductions.reduce_extreme, kind)),
            _EITHER_ZERO,
        )
        for kind in ("max", "min")
    ),
    Row("tosa.reduce_sum", _NUMBERS, _AXIS, _ALONG_AXIS, written(reductions.reduce_sum), _SUM),
    Row("tosa.reduce_product", _NUMBERS, _AXIS, _ALONG_AXIS, written(reductions.reduce_product), Tolerance(ulps=4)),
    Row(
        "tosa.argmax",
        _NUMBERS | _F8,
        _AXIS | _NAN_MODE,
        [ranked, limits.has_axis, signatures([], ["i32", "i64"])],
        written(reductions.argmax),
    ),
    Row(
        "tosa.matmul",
        _FACTOR_TYPES - {"i4"},
        {},
        [ranked, limits.same_batch, signatures([0, 1], FACTORS), zero_points(2, 3)],
        written(reductions.matmul),
        _SUM,
    ),
    *_named("conv2d conv3d", _CONVOLUTION),
    _CONVOLUTION._replace(name="tosa.depthwise_conv2d", correction=written(reductions.depthwise_convolution)),
    _CONVOLUTION._replace(
        name="tosa.transpose_conv2d",
        attributes=_ACCUMULATOR | {"out_pad": ANY, "stride": ANY, "local_bound": _FLAG},
        correction=written(reductions.transposed_convolution),
    ),
    _MAX_POOL,
    _MAX_POOL._replace(name="tosa.max_pool2d_adaptive", limits=[known(1, 2, 3), *_MAX_POOL.limits]),
    _AVERAGE_POOL,
    _AVERAGE_POOL._replace(name="tosa.avg_pool2d_adaptive", limits=[known(3, 4, 5), *_AVERAGE_POOL.limits]),
    _FOURIER,
    _FOURIER._replace(name="tosa.fft2d", attributes={"inverse": _FLAG, "local_bound": _FLAG}),
]

_LOOKUPS = [
    Row("tosa.gather", _MOVED),
    Row("tosa.scatter", _COMPILED, {}, [static], written(lookups.scatter)),
    Row(
        "tosa.table",
        words("i8 i16 i32"),
        limits=[ranked, signatures([0, 1], ["i8 i8 i8", "i16 i16 i32"]), limits.table_length],
        correction=written(lookups.table),
    ),
    Row(
        "tosa.resize",
        _NUMBERS,
        {"mode": ["#tosa.resize_mode<NEAREST_NEIGHBOR>", "#tosa.resize_mode<BILINEAR>"]},
        [static, known(1, 2, 3), limits.resize_range],
        written(lookups.resize),
        _SUM,
    ),
]

TABLE = Table([*_STRUCTURE, *_ELEMENTWISE, *_REDUCTIONS, *_LOOKUPS])
