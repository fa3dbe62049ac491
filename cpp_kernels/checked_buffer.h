// A Python buffer whose strides are proven to stay inside the memory behind it.
#pragma once

#include <pybind11/pybind11.h>

#include <cstdint>

#include "cpp_kernels/vectors.h"

namespace prefold {

// Throws std::invalid_argument, which Python sees as ValueError.
void Require(bool holds, const char* otherwise);

class CheckedBuffer {
 public:
  enum Access { kRead, kWrite };

  // A writable buffer must also give each element bytes of its own.
  CheckedBuffer(pybind11::handle object, Access access);

  void RequireContiguous() const;
  void RequireApartFrom(const CheckedBuffer& other) const;

  Byte* data() const { return static_cast<Byte*>(view_.buf); }
  int64_t bytes() const { return view_.len; }
  int64_t item() const { return view_.itemsize; }
  int rank() const { return view_.ndim; }
  int64_t size(int axis) const { return view_.shape[axis]; }
  int64_t stride(int axis) const { return view_.strides[axis]; }

 private:
  struct View : Py_buffer {
    View(pybind11::handle object, int flags);
    View(const View&) = delete;
    ~View() { PyBuffer_Release(this); }
  };

  struct Extent {
    uintptr_t begin, end;
  };

  static Extent ExtentOf(const View& view);
  void RequireInsideOwner(pybind11::handle object) const;
  void RequireDistinctElements() const;

  View view_;
  Extent extent_;
};

}  // namespace prefold
