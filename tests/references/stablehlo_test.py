"""Every row of StableHLO's table, against its interpreter."""

import pytest

from prefold_core.dialects.stablehlo.limits import static_shapes
from prefold_core.dialects.stablehlo.rows import TABLE
from tests.references import stablehlo_contractions, stablehlo_elementwise, stablehlo_layouts, stablehlo_regions
from tests.references.stablehlo_text import check_with
from tests.references.stablehlo_variants import check_variant, in_a_branch, with_dynamic_shapes, with_index_sizes

GENERATORS = {
    **stablehlo_contractions.GENERATORS,
    **stablehlo_elementwise.GENERATORS,
    **stablehlo_layouts.GENERATORS,
    **stablehlo_regions.GENERATORS,
}


@pytest.mark.parametrize("name", TABLE)
def test_row(name):
    check_with(GENERATORS[name.removeprefix("stablehlo.")], TABLE[name])


@pytest.mark.parametrize("name", TABLE)
def test_row_in_a_branch(name):
    check_variant(in_a_branch, GENERATORS[name.removeprefix("stablehlo.")], TABLE[name])


@pytest.mark.parametrize("name", [name for name, row in TABLE.items() if static_shapes not in row.limits])
def test_row_with_dynamic_shapes(name):
    check_variant(with_dynamic_shapes, GENERATORS[name.removeprefix("stablehlo.")], TABLE[name])


@pytest.mark.parametrize("name", [name for name, row in TABLE.items() if "index" in row.types])
def test_row_with_index_sizes(name):
    check_variant(with_index_sizes, GENERATORS[name.removeprefix("stablehlo.")], TABLE[name])
