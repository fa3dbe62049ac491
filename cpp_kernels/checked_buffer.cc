#include "cpp_kernels/checked_buffer.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <utility>
#include <vector>

namespace py = pybind11;

namespace prefold {

void Require(bool holds, const char* otherwise) {
  if (!holds) throw std::invalid_argument(otherwise);
}

// No format is asked for: the kernels move bits, and NumPy has no format for some element types.
CheckedBuffer::View::View(py::handle object, int flags) {
  if (PyObject_GetBuffer(object.ptr(), this, flags | PyBUF_STRIDES)) throw py::error_already_set();
}

CheckedBuffer::CheckedBuffer(py::handle object, Access access)
    : view_(object, access == kWrite ? PyBUF_WRITABLE : 0), extent_(ExtentOf(view_)) {
  if (bytes() == 0) return;
  RequireInsideOwner(object);
  if (access == kWrite) RequireDistinctElements();
}

CheckedBuffer::Extent CheckedBuffer::ExtentOf(const View& view) {
  const auto start = reinterpret_cast<uintptr_t>(view.buf);
  if (view.len == 0) return {start, start};
  Require(view.strides || view.ndim == 0, "the buffer has no strides");
  Extent extent{start, start + view.itemsize};
  for (int axis = 0; axis < view.ndim; ++axis) {
    int64_t reach;
    Require(!__builtin_mul_overflow(view.shape[axis] - 1, view.strides[axis], &reach), "a stride overflows");
    uintptr_t& side = reach < 0 ? extent.begin : extent.end;
    Require(!__builtin_add_overflow(side, reach, &side), "a stride overflows");
  }
  return extent;
}

// NumPy's as_strided checks nothing, so the bounds come from the last buffer in the chain of bases.
void CheckedBuffer::RequireInsideOwner(py::handle object) const {
  py::object owner;
  for (auto base = py::getattr(object, "base", py::none()); !base.is_none();
       base = py::getattr(base, "base", py::none())) {
    if (PyObject_CheckBuffer(base.ptr())) owner = base;
  }
  if (!owner) return;
  const Extent owned = ExtentOf(View(owner, 0));
  Require(owned.begin <= extent_.begin && extent_.end <= owned.end, "the strides reach outside the buffer");
}

void CheckedBuffer::RequireDistinctElements() const {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (int axis = 0; axis < rank(); ++axis)
    if (size(axis) > 1) axes.emplace_back(std::abs(stride(axis)), size(axis));
  std::sort(axes.begin(), axes.end());
  int64_t span = item();
  for (const auto& [step, count] : axes) {
    Require(step >= span, "the target's elements overlap each other");
    span += step * (count - 1);
  }
}

void CheckedBuffer::RequireContiguous() const {
  Require(PyBuffer_IsContiguous(&view_, 'C'), "the buffer is not contiguous");
}

void CheckedBuffer::RequireApartFrom(const CheckedBuffer& other) const {
  Require(bytes() == 0 || extent_.end <= other.extent_.begin || other.extent_.end <= extent_.begin,
          "the source and the target overlap");
}

}  // namespace prefold
