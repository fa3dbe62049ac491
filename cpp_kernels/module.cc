// The Python face of the kernels: checks the buffers, then releases the GIL. prefold_kernels.pyi documents it.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "cpp_kernels/checked_buffer.h"
#include "cpp_kernels/hex.h"
#include "cpp_kernels/isa.h"
#include "cpp_kernels/module_numerics.h"
#include "cpp_kernels/signals.h"
#include "cpp_kernels/strided_copy.h"

namespace py = pybind11;
using namespace py::literals;

namespace prefold {
namespace {

struct Operands {
  Operands(py::handle source_object, py::handle target_object, int jobs)
      : source(source_object, CheckedBuffer::kRead), target(target_object, CheckedBuffer::kWrite) {
    Require(jobs > 0, "jobs must be at least 1");
    target.RequireApartFrom(source);
  }

  void RequireContiguous(bool sizes_match) const {
    source.RequireContiguous();
    target.RequireContiguous();
    Require(sizes_match, "the target's size does not match the source's");
  }

  const CheckedBuffer source, target;
};

void CopyArray(py::handle source_object, py::handle target_object, int jobs) {
  const Operands operands(source_object, target_object, jobs);
  const CheckedBuffer &source = operands.source, &target = operands.target;
  Require(source.item() == target.item(), "the element sizes differ");
  Require(source.rank() == target.rank(), "the shapes differ");
  Copy copy{source.data(), target.data(), source.item(), {}};
  for (int axis = 0; axis < source.rank(); ++axis) {
    Require(source.size(axis) == target.size(axis), "the shapes differ");
    copy.axes.push_back({source.size(axis), source.stride(axis), target.stride(axis)});
  }
  py::gil_scoped_release unlocked;
  StridedCopy(copy, jobs);
}

void Encode(py::handle data, py::handle digits, int jobs) {
  const Operands o(data, digits, jobs);
  o.RequireContiguous(o.target.bytes() == 2 * o.source.bytes());
  py::gil_scoped_release unlocked;
  EncodeHex(o.source.data(), o.source.bytes(), o.target.data(), jobs);
}

void Decode(py::handle digits, py::handle data, int jobs) {
  const Operands o(digits, data, jobs);
  o.RequireContiguous(o.source.bytes() == 2 * o.target.bytes());
  py::gil_scoped_release unlocked;
  Require(DecodeHex(o.source.data(), o.target.bytes(), o.target.data(), jobs), "a character is not a hex digit");
}

int64_t CountDigits(py::handle object) {
  const CheckedBuffer text(object, CheckedBuffer::kRead);
  text.RequireContiguous();
  py::gil_scoped_release unlocked;
  return CountHexDigits(text.data(), text.bytes());
}

std::unique_ptr<MappingGuard> Guard(py::handle object) {
  const CheckedBuffer mapping(object, CheckedBuffer::kRead);
  return std::make_unique<MappingGuard>(mapping.data(), mapping.bytes());
}

}  // namespace

PYBIND11_MODULE(prefold_kernels, m) {
  m.def("copy", CopyArray, "source"_a, "target"_a, "jobs"_a = 1);
  m.def("encode_hex", Encode, "data"_a, "digits"_a, "jobs"_a = 1);
  m.def("decode_hex", Decode, "digits"_a, "data"_a, "jobs"_a = 1);
  m.def("count_hex_digits", CountDigits, "text"_a);
  m.def("instruction_sets", SupportedIsas);
  m.def("use_instruction_set", UseIsa, "name"_a);
  m.def("explain_crashes", ExplainCrashes, "message"_a);
  py::class_<MappingGuard>(m, "MappingGuard")
      .def(py::init(&Guard), "mapping"_a, py::keep_alive<1, 2>())
      .def("lost_pages", &MappingGuard::LostPages);
  DefineNumerics(m);
}

}  // namespace prefold
