"""The StableHLO ops that fold.

Ops that talk to other devices, draw random numbers, call outside code or exist to stop optimisation have no row.
"""

from collections.abc import Mapping

from prefold_core.dialects.core import words
from prefold_core.dialects.rewriting import Rule
from prefold_core.dialects.stablehlo import control_flow, elementwise, indexing, limits, reductions, windows
from prefold_core.dialects.stablehlo.elements import (
    ALL,
    BOOLEAN,
    COMPLEX,
    FLOATS,
    IEEE_FLOATS,
    INDEX,
    INTEGERS,
    NUMBERS,
    SCALE,
    SIGNED,
)
from prefold_core.dialects.stablehlo.gathering import gather
from prefold_core.dialects.stablehlo.indexing import with_signed_indices
from prefold_core.dialects.stablehlo.scattering import scatter
from prefold_core.dialects.stablehlo.sorting import sort
from prefold_core.dialects.table import ANY, EXACT, Limit, Row, Table, Tolerance

DIRECTIONS = "EQ", "NE", "GE", "GT", "LE", "LT"
COMPARISON_TYPES = "NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"

# Both sides are within an ULP or two of the true value.
LIBRARY = Tolerance(ulps=3)
# Real results are correctly rounded. Only complex ones come from a library.
COMPLEX_LIBRARY = Tolerance(ulps=3, signed_zeros=False)


def _rows(
    names: str,
    types: frozenset[str],
    free: str = "",
    correction: Rule | None = None,
    *extra_limits: Limit,
    chosen: Mapping[str, list[str]] = {},
    tolerance: Tolerance = EXACT,
) -> list[Row]:
    """The `free` attributes may have any value that the verifier accepts, and the `chosen` ones those listed."""
    attributes = {**dict.fromkeys(free.split(), ANY), **chosen}
    return [
        Row(name, types, attributes, extra_limits, correction, tolerance) for name in sorted(words(names, "stablehlo."))
    ]


def comparison_attributes(dialect: str) -> dict[str, list[str]]:
    return {
        "comparison_direction": [f"#{dialect}<comparison_direction {name}>" for name in DIRECTIONS],
        "compare_type": [f"#{dialect}<comparison_type {name}>" for name in COMPARISON_TYPES],
    }


_ARITHMETIC = [
    *_rows("add", BOOLEAN | NUMBERS, "", elementwise.add),
    *_rows("multiply", ALL),
    *_rows("subtract negate", NUMBERS),
    *_rows("divide", NUMBERS, "", elementwise.division("arith.divsi", "arith.divui"), tolerance=COMPLEX_LIBRARY),
    *_rows("remainder", INTEGERS | FLOATS, "", elementwise.division("arith.remsi", "arith.remui")),
    *_rows("abs", SIGNED | FLOATS | COMPLEX, tolerance=COMPLEX_LIBRARY),
    *_rows("sign", SIGNED | FLOATS | COMPLEX, "", elementwise.sign, tolerance=COMPLEX_LIBRARY),
    *_rows("maximum", ALL, "", elementwise.extreme("GT")),
    *_rows("minimum", ALL, "", elementwise.extreme("LT")),
    *_rows("clamp", ALL, "", elementwise.clamp),
    *_rows("ceil floor round_nearest_afz round_nearest_even", FLOATS),
    *_rows(
        "reduce_precision",
        IEEE_FLOATS,
        "exponent_bits mantissa_bits",
        elementwise.reduce_precision,
        limits.static_shapes,
    ),
    *_rows("is_finite", BOOLEAN | FLOATS, "", elementwise.is_finite),
    *_rows("compare", ALL, "", elementwise.compare, limits.ordered_by_bits, chosen=comparison_attributes("stablehlo")),
    *_rows("select", ALL),
    *_rows("and not or xor", BOOLEAN | INTEGERS),
    *_rows("count_leading_zeros popcnt shift_left shift_right_arithmetic shift_right_logical", INTEGERS),
    *_rows("complex", COMPLEX | {"f32", "f64"}),
    *_rows("imag real", FLOATS | COMPLEX),
    *_rows("convert", ALL, "", indexing.unchanged),
    *_rows("bitcast_convert", ALL, "", elementwise.bitcast, limits.whole_bytes),
]

# No accuracy that an op can ask for is higher than the library's.
_FUNCTIONS = [
    *_rows("sqrt", FLOATS | COMPLEX, "result_accuracy", tolerance=COMPLEX_LIBRARY),
    *_rows(
        "cosine exponential exponential_minus_one log log_plus_one rsqrt sine tan tanh",
        FLOATS | COMPLEX,
        "result_accuracy",
        tolerance=LIBRARY,
    ),
    *_rows("logistic", FLOATS | COMPLEX, "result_accuracy", elementwise.logistic, tolerance=LIBRARY),
    *_rows("cbrt", FLOATS, "result_accuracy", tolerance=LIBRARY),
    *_rows("atan2", FLOATS, tolerance=LIBRARY),
    *_rows("power", NUMBERS, "", elementwise.power, tolerance=LIBRARY),
]

_LAYOUTS = [
    *_rows("constant", ALL, "value"),
    *_rows("iota", NUMBERS, "iota_dimension", elementwise.iota),
    *_rows("dynamic_iota", NUMBERS | INDEX, "iota_dimension", elementwise.iota),
    *_rows("broadcast", ALL, "broadcast_sizes", None, limits.static_shapes),
    *_rows("broadcast_in_dim", ALL, "broadcast_dimensions", indexing.broadcast),
    *_rows("dynamic_broadcast_in_dim", ALL | INDEX, f"broadcast_dimensions {indexing.KNOWN_AXES}", indexing.broadcast),
    *_rows("transpose", ALL, "permutation", indexing.transpose),
    *_rows("reshape", ALL, "", indexing.unchanged),
    *_rows("tuple", ALL),
    *_rows("get_tuple_element", ALL, "index", indexing.tuple_element),
    *_rows("dynamic_reshape", ALL | INDEX, "", indexing.dynamic_reshape),
    *_rows("reverse", ALL, "dimensions", None, limits.static_reversal),
    *_rows("concatenate", ALL, "dimension", indexing.concatenate),
    *_rows("set_dimension_size", ALL, "dimension", indexing.set_dimension_size, limits.has_elements),
    *_rows("get_dimension_size", ALL, "dimension", indexing.dimension_size),
    *_rows("pad", ALL, "edge_padding_low edge_padding_high interior_padding", indexing.pad, limits.static_cropping),
    *_rows("slice", ALL, "start_indices limit_indices strides", None, limits.static_result),
    *_rows("real_dynamic_slice", ALL | INDEX, "", with_signed_indices(slice(1, None))),
    *_rows("dynamic_slice", ALL, "slice_sizes", indexing.dynamic_slice(1), limits.static_result),
    *_rows("dynamic_update_slice", ALL, "", indexing.dynamic_slice(2), limits.static_shapes),
    *_rows("gather", ALL, "dimension_numbers slice_sizes indices_are_sorted", gather),
    *_rows("torch_index_select", ALL, "dim batch_dims", with_signed_indices(slice(1, None))),
]

_WINDOW = "window_dimensions window_strides padding"
_CONVOLUTION = """dimension_numbers window_strides padding lhs_dilation rhs_dilation window_reversal
    feature_group_count batch_group_count precision_config"""

# Nothing says whether a lone product is added to zero.
_EINSUM = Tolerance(signed_zeros=False)

# The specification leaves the order of the terms open. These take them in the interpreter's, so they agree exactly.
_REDUCTIONS = [
    *_rows("reduce", ALL, "dimensions", reductions.reduce, limits.axes_unless_static),
    *_rows(
        "reduce_window",
        ALL - SCALE,
        f"{_WINDOW} base_dilations window_dilations",
        windows.reduce_window,
        limits.static_shapes,
    ),
    *_rows("select_and_scatter", ALL - SCALE, _WINDOW, windows.select_and_scatter, limits.static_shapes),
    *_rows("dot", ALL, "precision_config", None, limits.factors_fit_result),
    *_rows(
        "dot_general", ALL, "dot_dimension_numbers precision_config", reductions.contraction, limits.factors_fit_result
    ),
    *_rows("einsum", FLOATS, "einsum_config", reductions.contraction, limits.plain_einsum, tolerance=_EINSUM),
    *_rows("unary_einsum", FLOATS, "einsum_config", None, limits.plain_einsum, tolerance=_EINSUM),
    *_rows(
        "convolution", ALL - SCALE, _CONVOLUTION, windows.convolution, limits.factors_fit_result, limits.static_shapes
    ),
]

_LOOPS = [
    *_rows("return", ALL),
    *_rows("map", ALL, "dimensions"),
    *_rows("while", ALL, "", control_flow.while_loop, limits.same_types_throughout),
    *_rows("if", ALL, "", control_flow.conditional, limits.same_types_throughout),
    *_rows("case", ALL, "", control_flow.switch, limits.same_types_throughout),
    *_rows("sort", ALL, "dimension is_stable", sort, limits.static_shapes),
    *_rows(
        "scatter", ALL, "scatter_dimension_numbers indices_are_sorted unique_indices", scatter, limits.static_shapes
    ),
]

TABLE = Table([*_ARITHMETIC, *_FUNCTIONS, *_LAYOUTS, *_REDUCTIONS, *_LOOPS])
