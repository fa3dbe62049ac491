#include "cpp_kernels/module_numerics.h"

#include <pybind11/stl.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <optional>

#include "cpp_kernels/casts.h"
#include "cpp_kernels/checked_buffer.h"
#include "cpp_kernels/contraction.h"
#include "cpp_kernels/float_formats.h"
#include "cpp_kernels/functions.h"
#include "cpp_kernels/strided_copy.h"

namespace py = pybind11;
using namespace py::literals;

namespace prefold {
namespace {

constexpr auto kRead = CheckedBuffer::kRead, kWrite = CheckedBuffer::kWrite;

// A contiguous array with one of the given element sizes.
struct Flat : CheckedBuffer {
  Flat(py::handle object, Access access, std::initializer_list<int64_t> sizes) : CheckedBuffer(object, access) {
    RequireContiguous();
    Require(std::count(sizes.begin(), sizes.end(), item()), "the kernel does not take elements of this size");
  }

  int64_t count() const { return bytes() / item(); }

  void RequireFeeds(const Flat& target, int64_t elements) const {
    Require(count() == elements, "the numbers of elements differ");
    target.RequireApartFrom(*this);
  }
};

// An optional output of one flag for each element.
struct Faults {
  Faults(py::handle object, const Flat& source, const Flat& target) {
    source.RequireFeeds(target, target.count());
    if (object.is_none()) return;
    flags.emplace(object, kWrite, std::initializer_list<int64_t>{1});
    source.RequireFeeds(*flags, flags->count());
    flags->RequireApartFrom(target);
  }

  Byte* data() const { return flags ? flags->data() : nullptr; }

  std::optional<Flat> flags;
};

int Number(const std::vector<std::string>& names, const std::string& name) {
  const auto found = std::find(names.begin(), names.end(), name);
  Require(found != names.end(), "the kernels know no such name");
  return found - names.begin();
}

int FormatNumber(const std::string& name) {
  static const auto names = FloatFormatNames();
  return Number(names, name);
}

bool Narrow(const std::string& name, py::handle from, py::handle to, py::handle fault_flags) {
  const int format = FormatNumber(name);
  const Flat source(from, kRead, {4, 8}), target(to, kWrite, {FloatFormatBytes(format)});
  const Faults faults(fault_flags, source, target);
  py::gil_scoped_release unlocked;
  return NarrowFloats(format, source.data(), source.item(), source.count(), target.data(), faults.data());
}

void Widen(const std::string& name, py::handle from, py::handle to) {
  const int format = FormatNumber(name);
  const Flat source(from, kRead, {FloatFormatBytes(format)}), target(to, kWrite, {4});
  source.RequireFeeds(target, target.count());
  py::gil_scoped_release unlocked;
  WidenFloats(format, source.data(), source.count(), target.data());
}

bool Truncate(int bits, bool is_signed, py::handle from, py::handle to, py::handle fault_flags) {
  const Flat source(from, kRead, {4, 8}), target(to, kWrite, {1, 2, 4, 8});
  const Faults faults(fault_flags, source, target);
  Require(bits > 0 && bits <= 8 * target.item(), "the target's elements do not hold that many bits");
  py::gil_scoped_release unlocked;
  return FloatsToIntegers(source.data(), source.item(), source.count(), target.data(), target.item(), bits, is_signed,
                          faults.data());
}

void Canonicalise(py::handle object) {
  const Flat values(object, kWrite, {4, 8});
  py::gil_scoped_release unlocked;
  CanonicaliseNans(values.data(), values.item(), values.count());
}

void Choose(py::handle flags, py::handle when_true, py::handle when_false, py::handle to) {
  const Flat condition(flags, kRead, {1}), target(to, kWrite, {1, 2, 4, 8});
  const Flat yes(when_true, kRead, {target.item()}), no(when_false, kRead, {target.item()});
  condition.RequireFeeds(target, target.count());
  for (const Flat* side : {&yes, &no}) side->RequireFeeds(target, side->count() == 1 ? 1 : target.count());
  py::gil_scoped_release unlocked;
  Select(condition.data(), yes.data(), yes.count() == 1, no.data(), no.count() == 1, target.item(), target.count(),
         target.data());
}

void PickExtreme(bool larger, bool skip_nan, py::handle first, py::handle second, py::handle to) {
  const Flat target(to, kWrite, {4, 8}), left(first, kRead, {target.item()}), right(second, kRead, {target.item()});
  left.RequireFeeds(target, target.count());
  right.RequireFeeds(target, right.count() == 1 ? 1 : target.count());
  py::gil_scoped_release unlocked;
  Extreme(left.data(), right.data(), right.count() == 1, target.item(), target.count(), larger, skip_nan,
          target.data());
}

template <bool kPack>
void Repack(int bits, py::handle from, py::handle to) {
  const Flat source(from, kRead, {1}), target(to, kWrite, {1});
  Require(bits == 1 || bits == 2 || bits == 4, "only elements of 1, 2 or 4 bits fill bytes");
  const int64_t bytes = (kPack ? target : source).count();
  source.RequireFeeds(target, kPack ? bytes * (8 / bits) : bytes);
  Require(kPack || target.count() == bytes * (8 / bits), "the numbers of elements differ");
  py::gil_scoped_release unlocked;
  (kPack ? PackBits : UnpackBits)(source.data(), bits, bytes, target.data());
}

void AddProducts(py::handle left_object, py::handle right_object, py::handle sums_object, bool is_float) {
  const CheckedBuffer left(left_object, kRead), right(right_object, kRead);
  const Flat sums(sums_object, kWrite, {4, 8});
  const int summed = left.rank() - sums.rank();
  Require(left.item() == sums.item() && right.item() == sums.item(), "the element sizes differ");
  Require(summed >= 0 && left.rank() == right.rank(), "the shapes differ");
  sums.RequireApartFrom(left);
  sums.RequireApartFrom(right);
  Contraction contraction{left.data(), right.data(), sums.data(), {}, {}};
  for (int axis = 0; axis < left.rank(); ++axis) {
    const int64_t size = left.size(axis);
    Require(right.size(axis) == size && (axis < summed || sums.size(axis - summed) == size), "the shapes differ");
    if (size == 1) continue;
    (axis < summed ? contraction.summed : contraction.kept).push_back({size, left.stride(axis), right.stride(axis)});
  }
  py::gil_scoped_release unlocked;
  const bool wide = sums.item() == 8;
  Contract(contraction,
           is_float ? (wide ? Arithmetic::kF64 : Arithmetic::kF32) : (wide ? Arithmetic::kI64 : Arithmetic::kI32));
}

void MapReal(const std::string& name, bool narrow, py::handle first, py::handle second, py::handle third,
             py::handle to) {
  const int function = Number(RealFunctionNames(), name);
  const Flat a(first, kRead, {8}), b(second, kRead, {8}), c(third, kRead, {8}), target(to, kWrite, {8});
  for (const Flat* source : {&a, &b, &c}) source->RequireFeeds(target, target.count());
  py::gil_scoped_release unlocked;
  for (int64_t at = 0; at < target.bytes(); at += 8) {
    double x, y, z;
    Load(x, a.data() + at), Load(y, b.data() + at), Load(z, c.data() + at);
    Store(target.data() + at, RealFunction(function, narrow, x, y, z));
  }
}

void MapComplex(const std::string& name, py::handle first, py::handle second, py::handle to) {
  const int function = Number(ComplexFunctionNames(), name);
  const Flat a(first, kRead, {16}), b(second, kRead, {16}), target(to, kWrite, {16});
  for (const Flat* source : {&a, &b}) source->RequireFeeds(target, target.count());
  py::gil_scoped_release unlocked;
  for (int64_t at = 0; at < target.bytes(); at += 16) {
    double z[2], w[2];
    Load(z, a.data() + at), Load(w, b.data() + at);
    ComplexFunction(function, z, w);
    Store(target.data() + at, z);
  }
}

// Compiled code does not look at what malloc returns, and a crash would be blamed on the tree.
// The memory is zeroed, so that nothing of the heap can reach a result.
void* AllocateMany(size_t count, size_t size) {
  constexpr size_t kMoreThanAnyMachineHas = size_t{1} << 44;
  void* memory = std::calloc(count, size);
  if (memory || !count || !size) return memory;
  if (size < kMoreThanAnyMachineHas / count) std::fputs("out of memory\n", stderr);
  std::abort();
}

void* Allocate(size_t size) { return AllocateMany(1, size); }

std::map<std::string, uintptr_t> ScalarSymbols() {
  return {{"malloc", reinterpret_cast<uintptr_t>(&Allocate)},
          {"calloc", reinterpret_cast<uintptr_t>(&AllocateMany)},
          {"prefold_narrow", reinterpret_cast<uintptr_t>(&NarrowFloat)},
          {"prefold_widen", reinterpret_cast<uintptr_t>(&WidenFloat)},
          {"prefold_real", reinterpret_cast<uintptr_t>(&RealFunction)},
          {"prefold_complex", reinterpret_cast<uintptr_t>(&ComplexFunction)},
          {"memrefCopy", reinterpret_cast<uintptr_t>(&CopyMemref)}};
}

}  // namespace

void DefineNumerics(py::module_& m) {
  m.def("float_formats", FloatFormatNames);
  m.def("narrow_floats", Narrow, "format"_a, "source"_a, "target"_a, "faults"_a = py::none());
  m.def("widen_floats", Widen, "format"_a, "source"_a, "target"_a);
  m.def("truncate_floats", Truncate, "bits"_a, "signed"_a, "source"_a, "target"_a, "faults"_a = py::none());
  m.def("canonicalise_nans", Canonicalise, "values"_a);
  m.def("select", Choose, "condition"_a, "when_true"_a, "when_false"_a, "target"_a);
  m.def("extreme", PickExtreme, "larger"_a, "skip_nan"_a, "left"_a, "right"_a, "target"_a);
  m.def("pack_bits", Repack<true>, "bits"_a, "elements"_a, "packed"_a);
  m.def("unpack_bits", Repack<false>, "bits"_a, "packed"_a, "elements"_a);
  m.def("add_products", AddProducts, "left"_a, "right"_a, "sums"_a, "floats"_a);
  m.def("real_functions", RealFunctionNames);
  m.def("complex_functions", ComplexFunctionNames);
  m.def("real_function", MapReal, "name"_a, "narrow"_a, "a"_a, "b"_a, "c"_a, "target"_a);
  m.def("complex_function", MapComplex, "name"_a, "z"_a, "w"_a, "target"_a);
  m.def("scalar_symbols", ScalarSymbols);
}

}  // namespace prefold
