// What MLIR's Python bindings cannot do, or do only by copying. prefold_bridge.pyi documents it.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>

#include <exception>
#include <string>
#include <string_view>
#include <vector>

#include "cpp_kernels/mlir_bridge/c_api.h"
#include "cpp_kernels/mlir_bridge/scanner.h"
#include "cpp_kernels/mlir_bridge/walks.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace prefold {
namespace {

using Bytes = nb::ndarray<const unsigned char, nb::c_contig, nb::device::cpu>;

// A capsule is named like "torch_mlir.ir.Operation._CAPIPtr".
Handle Unwrap(nb::handle object, const std::string& kind) {
  const auto capsule = nb::cast<nb::capsule>(object.attr("_CAPIPtr"));
  if (std::string_view(capsule.name()).find("." + kind + ".") == std::string_view::npos)
    throw nb::type_error(("expected an MLIR " + kind).c_str());
  return {PyCapsule_GetPointer(capsule.ptr(), capsule.name())};
}

// As an object of the same kind as `like`.
nb::object Wrap(Handle handle, nb::handle like) {
  const auto capsule = nb::cast<nb::capsule>(like.attr("_CAPIPtr"));
  return like.type().attr("_CAPICreate")(nb::capsule(handle.pointer, capsule.name()));
}

nb::list Wrap(const std::vector<Handle>& handles, nb::handle like) {
  nb::list wrapped;
  for (const Handle handle : handles) wrapped.append(Wrap(handle, like));
  return wrapped;
}

// Python holds a handle as its address.
nb::object AsNumber(Handle handle) { return nb::steal(PyLong_FromVoidPtr(handle.pointer)); }
Handle AsHandle(nb::handle address) { return {reinterpret_cast<void*>(nb::cast<uintptr_t>(address))}; }

nb::tuple AsNumbers(const Handles& handles) {
  auto numbers = nb::steal<nb::tuple>(PyTuple_New(handles.size()));
  if (!numbers.is_valid()) throw nb::python_error();
  for (size_t at = 0; at < handles.size(); ++at)
    PyTuple_SetItem(numbers.ptr(), at, AsNumber(handles[at]).release().ptr());
  return numbers;
}

Handles AsHandles(nb::iterable addresses) {
  Handles handles;
  for (nb::handle address : addresses) handles.push_back(AsHandle(address));
  return handles;
}

nb::bytes AsBytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

Text AsText(const std::string& text) { return {text.data(), text.size()}; }

nb::object Borrow(const void* data, size_t size) {
  PyObject* view = PyMemoryView_FromMemory(static_cast<char*>(const_cast<void*>(data ? data : "")), size, PyBUF_READ);
  if (!view) throw nb::python_error();
  return nb::steal(view);
}

class Bridge {
 public:
  explicit Bridge(const std::string& path) : api_(path) {}

  bool HasCApi() const { return api_.OperationWalk && api_.OperationWriteBytecode && api_.DenseElementsAttrGetRawData; }

  bool CallWithContext(const std::string& symbol, nb::handle context) const {
    const Function<void(Handle)> function(api_.library, symbol.c_str());
    if (function) function(Unwrap(context, "Context"));
    return static_cast<bool>(function);
  }

  void WriteBytecode(nb::handle op, nb::callable write) const {
    // An exception must not unwind through MLIR, which is built without them.
    struct Stream {
      nb::callable write;
      std::exception_ptr failure;
    } stream{write, nullptr};
    const auto forward = [](Text chunk, void* state) {
      auto& s = *static_cast<Stream*>(state);
      try {
        if (!s.failure) s.write(Borrow(chunk.data, chunk.size));
      } catch (...) {
        s.failure = std::current_exception();
      }
    };
    api_.OperationWriteBytecode(Unwrap(op, "Operation"), forward, &stream);
    if (stream.failure) std::rethrow_exception(stream.failure);
  }

  nb::bytes Print(nb::handle object, bool locations, bool generic, bool elide) const {
    const Handle op = Unwrap(object, "Operation"), flags = api_.OpPrintingFlagsCreate();
    api_.OpPrintingFlagsAssumeVerified(flags);
    if (locations) api_.OpPrintingFlagsEnableDebugInfo(flags, true, false);
    if (generic) api_.OpPrintingFlagsPrintGenericOpForm(flags);
    if (elide) {
      api_.OpPrintingFlagsElideLargeElementsAttrs(flags, 0);
      api_.OpPrintingFlagsElideLargeResourceString(flags, 0);
    }
    std::string text;
    api_.OperationPrintWithFlags(op, flags, AppendText, &text);
    api_.OpPrintingFlagsDestroy(flags);
    return AsBytes(text);
  }

  nb::object DenseData(nb::handle op, const std::string& name, size_t item, size_t count) const {
    return Elements(AttributeAddress(op, name), item, count);
  }

  nb::object AttributeAddress(nb::handle op, const std::string& name) const {
    return AsNumber(api_.OperationGetAttributeByName(Unwrap(op, "Operation"), AsText(name)));
  }

  nb::object PrintedResource(nb::handle address) const {
    const Handle attribute = AsHandle(address);
    if (!attribute || !api_.AttributeIsADenseResourceElements(attribute)) return nb::none();
    std::string text;
    api_.AttributePrint(attribute, AppendText, &text);
    return AsBytes(text);
  }

  nb::bytes PrintedLocation(nb::handle op) const {
    std::string text;
    api_.LocationPrint(api_.OperationGetLocation(AsHandle(op)), AppendText, &text);
    return AsBytes(text);
  }

  nb::object Elements(nb::handle address, size_t item, size_t count) const {
    Handle attribute = AsHandle(address);
    if (!attribute) return nb::none();
    // A scalar goes through a tensor of it, since the getters for floats lose NaN payloads.
    if (api_.AttributeIsAFloat(attribute) || api_.AttributeIsAInteger(attribute))
      attribute = api_.DenseElementsAttrSplatGet(TensorOf(api_.AttributeGetType(attribute)), attribute);
    if (!api_.AttributeIsADenseElements(attribute)) return nb::none();
    if (count && api_.DenseElementsAttrIsSplat(attribute)) count = 1;
    return Borrow(api_.DenseElementsAttrGetRawData(attribute), item * count);
  }

  nb::object PlainAttribute(nb::handle op, const std::string& name, nb::handle like) const {
    return Wrap(api_.OperationGetAttributeByName(Unwrap(op, "Operation"), AsText(name)), like);
  }

  void SetDense(nb::handle op, const std::string& name, nb::handle type_object, Bytes data) const {
    const Handle type = Unwrap(type_object, "Type");
    const bool scalar = !api_.TypeIsAShaped(type);
    Handle attribute = api_.DenseElementsAttrRawBufferGet(scalar ? TensorOf(type) : type, data.nbytes(), data.data());
    if (!attribute) throw nb::value_error("the data does not fit the type");
    if (scalar) attribute = api_.DenseElementsAttrGetSplatValue(attribute);
    api_.OperationSetAttributeByName(Unwrap(op, "Operation"), AsText(name), attribute);
  }

  void NameSource(nb::handle root, nb::bytes name) const {
    struct Walk {
      const Bridge* bridge;
      Text name;
    } walk{this, {name.c_str(), name.size()}};
    const auto visit = [](Handle op, void* state) {
      const auto& w = *static_cast<Walk*>(state);
      w.bridge->NameSourceOf(op, w.name);
      return 0;
    };
    if (api_.BlockArgumentSetLocation) api_.OperationWalk(Unwrap(root, "Operation"), visit, &walk, 0);
  }

  nb::list OpsNamed(nb::iterable roots, nb::callable has_name, nb::handle like) const {
    const auto test = [&](std::string_view name) { return nb::cast<bool>(has_name(name)); };
    return Wrap(OpsWhere(api_, AsHandles(roots), test), like);
  }

  nb::tuple OutsideUsesOf(nb::iterable ops, nb::iterable conditional) const {
    const OutsideUses found = FindOutsideUses(api_, AsHandles(ops), AsHandles(conditional));
    return nb::make_tuple(AsNumbers(found.escaping), AsNumbers(found.unused));
  }

  nb::tuple Dead(nb::iterable suspects, nb::iterable harmless, nb::callable may_go) const {
    const auto ask = [&](Handle op) { return nb::cast<bool>(may_go(AsNumber(op))); };
    return AsNumbers(DeadOps(api_, AsHandles(suspects), AsHandles(harmless), ask));
  }

  void Erase(nb::iterable ops) const {
    for (const Handle op : AsHandles(ops)) api_.OperationDestroy(op);
  }

  const CApi& api() const { return api_; }

 private:
  Handle TensorOf(Handle element) const { return api_.RankedTensorTypeGet(0, nullptr, element, Handle{nullptr}); }

  Handle Named(Handle location, Text name) const {
    if (!api_.LocationIsAFileLineColRange(location)) return location;
    const Text file = api_.IdentifierStr(api_.LocationFileLineColRangeGetFilename(location));
    if (std::string_view(file.data, file.size) != "-") return location;
    return api_.LocationFileLineColGet(api_.LocationGetContext(location), name,
                                       api_.LocationFileLineColRangeGetStartLine(location),
                                       api_.LocationFileLineColRangeGetStartColumn(location));
  }

  void NameSourceOf(Handle op, Text name) const {
    api_.OperationSetLocation(op, Named(api_.OperationGetLocation(op), name));
    ForEachBlock(api_, op, [&](Handle block) {
      for (intptr_t position = 0; position < api_.BlockGetNumArguments(block); ++position) {
        const Handle argument = api_.BlockGetArgument(block, position);
        api_.BlockArgumentSetLocation(argument, Named(api_.ValueGetLocation(argument), name));
      }
    });
  }

  CApi api_;
};

// A Scanner whose answers are Python's tuples.
class OpScanner {
 public:
  OpScanner(const Bridge& bridge, nb::callable describe)
      : api_(bridge.api()), scanner_(api_, [describe](auto... op) {
          const auto [read, data, hides] = nb::cast<std::tuple<intptr_t, std::string, bool>>(describe(op...));
          return OpKind{read, data, hides};
        }) {}

  nb::tuple ArgumentFreeOps(nb::handle root, int deepest) {
    Handle too_deep{nullptr};
    nb::list tuples;
    for (const ScannedOp& op : scanner_.ArgumentFreeOps(Unwrap(root, "Operation"), deepest, too_deep))
      tuples.append(AsTuple(op));
    return nb::make_tuple(tuples, AsNumber(too_deep));
  }

  nb::tuple Scan(nb::handle op) { return AsTuple(scanner_.Scan(Unwrap(op, "Operation"))); }

  nb::list Mentions(nb::handle root) {
    nb::list found;
    for (const Mention& each : scanner_.Mentions(Unwrap(root, "Operation")))
      found.append(nb::make_tuple(AsBytes(*each.text), each.as_data, each.otherwise));
    return found;
  }

 private:
  nb::tuple AsTuple(const ScannedOp& scanned) const {
    Handles results;
    for (intptr_t position = 0; position < api_.OperationGetNumResults(scanned.op); ++position)
      results.push_back(api_.OperationGetResult(scanned.op, position));
    return nb::make_tuple(AsNumber(scanned.op), scanned.form, AsNumber(scanned.data), AsNumbers(scanned.inputs),
                          AsNumbers(results), scanned.inside);
  }

  const CApi& api_;
  Scanner scanner_;
};

}  // namespace

NB_MODULE(prefold_bridge, m) {
  nb::set_leak_warnings(false);  // a Bridge lives as long as the process
  m.def("address_of", [](nb::handle object) {
    const auto capsule = nb::cast<nb::capsule>(object.attr("_CAPIPtr"));
    return AsNumber({PyCapsule_GetPointer(capsule.ptr(), capsule.name())});
  });
  m.def("object_at", [](nb::handle address, nb::handle like) { return Wrap(AsHandle(address), like); });
  nb::class_<Bridge>(m, "Bridge")
      .def(nb::init<const std::string&>(), "library"_a)
      .def("has_c_api", &Bridge::HasCApi)
      .def("call_with_context", &Bridge::CallWithContext, "symbol"_a, "context"_a)
      .def("write_bytecode", &Bridge::WriteBytecode, "op"_a, "write"_a)
      .def("print", &Bridge::Print, "op"_a, "locations"_a = false, "generic"_a = false, "elide"_a = false)
      .def("dense_data", &Bridge::DenseData, "op"_a, "name"_a, "item_size"_a, "count"_a)
      .def("plain_attribute", &Bridge::PlainAttribute, "op"_a, "name"_a, "like"_a)
      .def("set_dense", &Bridge::SetDense, "op"_a, "name"_a, "type"_a, "data"_a)
      .def("attribute_address", &Bridge::AttributeAddress, "op"_a, "name"_a)
      .def("elements", &Bridge::Elements, "attribute"_a, "item_size"_a, "count"_a)
      .def("printed_resource", &Bridge::PrintedResource, "attribute"_a)
      .def("printed_location", &Bridge::PrintedLocation, "op"_a)
      .def("ops_where", &Bridge::OpsNamed, "roots"_a, "has_name"_a, "like"_a)
      .def("outside_uses", &Bridge::OutsideUsesOf, "ops"_a, "conditional"_a)
      .def("dead_ops", &Bridge::Dead, "suspects"_a, "harmless"_a, "may_go"_a)
      .def("erase", &Bridge::Erase, "ops"_a)
      .def("name_source", &Bridge::NameSource, "root"_a, "name"_a);
  nb::class_<OpScanner>(m, "Scanner")
      .def(nb::init<const Bridge&, nb::callable>(), "bridge"_a, "describe"_a, nb::keep_alive<1, 2>())
      .def("argument_free_ops", &OpScanner::ArgumentFreeOps, "root"_a, "deepest"_a)
      .def("scan", &OpScanner::Scan, "op"_a)
      .def("mentions", &OpScanner::Mentions, "root"_a);
}

}  // namespace prefold
