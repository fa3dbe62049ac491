"""The StableHLO ops that fold.

Ops that talk to other devices, draw random numbers, call outside code or exist to stop optimisation have no row.
"""

from collections.abc import Mapping

from prefold_core.dialects.core import words
from prefold_core.dialects.rewriting import Rule
from prefold_core.dialects.stablehlo import control_flow, elementwise, indexing, reductions, windows
from prefold_core.dialects.stablehlo.elements import (
    ALL,
    BOOLEAN,
    COMPLEX,
    FLOATS,
    IEEE_FLOATS,
    INTEGERS,
    NUMBERS,
    SCALE,
    SIGNED,
)
from prefold_core.dialects.stablehlo.gathering import gather
from prefold_core.dialects.stablehlo.indexing import unless_in_order, with_signed_indices
from prefold_core.dialects.stablehlo.limits import (
    factors_fit_result,
    has_elements,
    ordered_by_bits,
    plain_einsum,
    static_shapes,
    whole_bytes,
)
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
    *limits: Limit,
    chosen: Mapping[str, list[str]] = {},
    tolerance: Tolerance = EXACT,
) -> list[Row]:
    """The `free` attributes may have any value that the op's verifier accepts."""
    attributes = {**dict.fromkeys(free.split(), ANY), **chosen}
    return [Row(name, types, attributes, limits, correction, tolerance) for name in sorted(words(names, "stablehlo."))]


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
    *_rows("reduce_precision", IEEE_FLOATS, "exponent_bits mantissa_bits", elementwise.reduce_precision),
    *_rows("is_finite", BOOLEAN | FLOATS, "", elementwise.is_finite),
    *_rows("compare", ALL, "", elementwise.compare, ordered_by_bits, chosen=comparison_attributes("stablehlo")),
    *_rows("select", ALL),
    *_rows("and not or xor", BOOLEAN | INTEGERS),
    *_rows("count_leading_zeros popcnt shift_left shift_right_arithmetic shift_right_logical", INTEGERS),
    *_rows("complex", COMPLEX | {"f32", "f64"}),
    *_rows("imag real", FLOATS | COMPLEX),
    *_rows("convert", ALL, "", indexing.unchanged),
    *_rows("bitcast_convert", ALL, "", elementwise.bitcast, whole_bytes),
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
    *_rows("iota dynamic_iota", NUMBERS, "iota_dimension", elementwise.iota),
    *_rows("broadcast", ALL, "broadcast_sizes"),
    *_rows("broadcast_in_dim", ALL, "broadcast_dimensions", unless_in_order("broadcast_dimensions")),
    *_rows(
        "dynamic_broadcast_in_dim", ALL, "broadcast_dimensions known_expanding_dimensions known_nonexpanding_dimensions"
    ),
    *_rows("transpose", ALL, "permutation", unless_in_order("permutation")),
    *_rows("reshape", ALL, "", indexing.unchanged),
    *_rows("tuple", ALL),
    *_rows("get_tuple_element", ALL, "index", indexing.tuple_element),
    *_rows("dynamic_reshape", ALL, "", indexing.dynamic_reshape),
    *_rows("reverse", ALL, "dimensions"),
    *_rows("concatenate", ALL, "dimension", indexing.concatenate),
    *_rows("set_dimension_size", ALL, "dimension", indexing.set_dimension_size, has_elements),
    *_rows("get_dimension_size", ALL, "dimension", indexing.dimension_size),
    *_rows("pad", ALL, "edge_padding_low edge_padding_high interior_padding", indexing.pad),
    *_rows("slice", ALL, "start_indices limit_indices strides"),
    *_rows("real_dynamic_slice", ALL, "", with_signed_indices(slice(1, None))),
    *_rows("dynamic_slice", ALL, "slice_sizes", indexing.dynamic_slice(1)),
    *_rows("dynamic_update_slice", ALL, "", indexing.dynamic_slice(2)),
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
    *_rows("reduce", ALL, "dimensions", reductions.reduce),
    *_rows(
        "reduce_window", ALL - SCALE, f"{_WINDOW} base_dilations window_dilations", windows.reduce_window, static_shapes
    ),
    *_rows("select_and_scatter", ALL - SCALE, _WINDOW, windows.select_and_scatter, static_shapes),
    *_rows("dot", ALL, "precision_config", None, factors_fit_result),
    *_rows("dot_general", ALL, "dot_dimension_numbers precision_config", reductions.contraction, factors_fit_result),
    *_rows("einsum", FLOATS, "einsum_config", reductions.contraction, plain_einsum, tolerance=_EINSUM),
    *_rows("unary_einsum", FLOATS, "einsum_config", None, plain_einsum, tolerance=_EINSUM),
    *_rows("convolution", ALL - SCALE, _CONVOLUTION, windows.convolution, factors_fit_result, static_shapes),
]

_LOOPS = [
    *_rows("return", ALL),
    *_rows("map", ALL, "dimensions"),
    *_rows("while", ALL, "", control_flow.while_loop),
    *_rows("if", ALL, "", control_flow.conditional),
    *_rows("case", ALL, "", control_flow.switch),
    *_rows("sort", ALL, "dimension is_stable", sort, static_shapes),
    *_rows("scatter", ALL, "scatter_dimension_numbers indices_are_sorted unique_indices", scatter, static_shapes),
]

TABLE = Table([*_ARITHMETIC, *_FUNCTIONS, *_LAYOUTS, *_REDUCTIONS, *_LOOPS])
