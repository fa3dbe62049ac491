import pytest

import prefold_kernels as kernels


@pytest.fixture(autouse=True, params=kernels.instruction_sets())
def instruction_set(request):
    kernels.use_instruction_set(request.param)
