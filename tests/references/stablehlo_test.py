"""Every row of StableHLO's table, against its interpreter."""

from functools import partial

import pytest

from prefold_core.dialects.stablehlo.elements import COMPLEX
from prefold_core.dialects.stablehlo.rows import COMPLEX_LIBRARY, TABLE
from prefold_core.dialects.table import EXACT
from tests.references import stablehlo_contractions, stablehlo_elementwise, stablehlo_layouts, stablehlo_regions
from tests.references.harness import check_row

GENERATORS = {
    **stablehlo_contractions.GENERATORS,
    **stablehlo_elementwise.GENERATORS,
    **stablehlo_layouts.GENERATORS,
    **stablehlo_regions.GENERATORS,
}


@pytest.mark.parametrize("name", TABLE)
def test_row(name):
    row = TABLE[name]
    generate = partial(GENERATORS[name.removeprefix("stablehlo.")], row)
    if row.tolerance is COMPLEX_LIBRARY:
        check_row(row._replace(types=row.types - COMPLEX, tolerance=EXACT), generate)
        row = row._replace(types=row.types & COMPLEX)
    check_row(row, generate)
