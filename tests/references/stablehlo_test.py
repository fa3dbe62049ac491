"""Every row of StableHLO's table, against its interpreter."""

import pytest

from prefold_core.dialects.stablehlo.rows import TABLE
from tests.references import stablehlo_contractions, stablehlo_elementwise, stablehlo_layouts, stablehlo_regions
from tests.references.stablehlo_text import check_with

GENERATORS = {
    **stablehlo_contractions.GENERATORS,
    **stablehlo_elementwise.GENERATORS,
    **stablehlo_layouts.GENERATORS,
    **stablehlo_regions.GENERATORS,
}


@pytest.mark.parametrize("name", TABLE)
def test_row(name):
    check_with(GENERATORS[name.removeprefix("stablehlo.")], TABLE[name])
