// The Python face of the numeric kernels.
#pragma once

#include <pybind11/pybind11.h>

namespace prefold {

void DefineNumerics(pybind11::module_& module);

}  // namespace prefold
