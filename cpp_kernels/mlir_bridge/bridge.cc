// What MLIR's Python bindings cannot do, or do only by copying. prefold_bridge.pyi documents it.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <exception>
#include <string>
#include <string_view>
#include <vector>

#include "cpp_kernels/mlir_bridge/c_api.h"
#include "cpp_kernels/mlir_bridge/searches.h"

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
    const auto append = [](Text piece, void* all) { static_cast<std::string*>(all)->append(piece.data, piece.size); };
    api_.OperationPrintWithFlags(op, flags, append, &text);
    api_.OpPrintingFlagsDestroy(flags);
    return nb::bytes(text.data(), text.size());
  }

  nb::object DenseData(nb::handle op, const std::string& name, size_t item, size_t count) const {
    Handle attribute = api_.OperationGetAttributeByName(Unwrap(op, "Operation"), AsText(name));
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

  nb::list OpsNamed(nb::handle root, nb::callable has_name) const {
    const auto test = [&](std::string_view name) { return nb::cast<bool>(has_name(name)); };
    return Wrap(OpsWhere(api_, Unwrap(root, "Operation"), test), root);
  }

  nb::dict ArgumentFree(nb::handle root, nb::callable counted, int deepest) const {
    ArgumentFreeOps ops(api_, [&](auto... op) { return nb::cast<intptr_t>(counted(op...)); });
    ops.Search(Unwrap(root, "Operation"), deepest);
    nb::dict found;
    for (const auto& [parent, inside] : ops.inside)
      found[nb::cast(reinterpret_cast<uintptr_t>(parent))] = Wrap(inside, root);
    return found;
  }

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
    for (intptr_t region = 0; region < api_.OperationGetNumRegions(op); ++region) {
      for (Handle block = api_.RegionGetFirstBlock(api_.OperationGetRegion(op, region)); block;
           block = api_.BlockGetNextInRegion(block)) {
        for (intptr_t position = 0; position < api_.BlockGetNumArguments(block); ++position) {
          const Handle argument = api_.BlockGetArgument(block, position);
          api_.BlockArgumentSetLocation(argument, Named(api_.ValueGetLocation(argument), name));
        }
      }
    }
  }

  CApi api_;
};

}  // namespace

NB_MODULE(prefold_bridge, m) {
  nb::set_leak_warnings(false);  // a Bridge lives as long as the process
  m.def("address_of", [](nb::handle op) { return reinterpret_cast<uintptr_t>(Unwrap(op, "Operation").pointer); });
  nb::class_<Bridge>(m, "Bridge")
      .def(nb::init<const std::string&>(), "library"_a)
      .def("has_c_api", &Bridge::HasCApi)
      .def("call_with_context", &Bridge::CallWithContext, "symbol"_a, "context"_a)
      .def("write_bytecode", &Bridge::WriteBytecode, "op"_a, "write"_a)
      .def("print", &Bridge::Print, "op"_a, "locations"_a = false, "generic"_a = false, "elide"_a = false)
      .def("dense_data", &Bridge::DenseData, "op"_a, "name"_a, "item_size"_a, "count"_a)
      .def("plain_attribute", &Bridge::PlainAttribute, "op"_a, "name"_a, "like"_a)
      .def("set_dense", &Bridge::SetDense, "op"_a, "name"_a, "type"_a, "data"_a)
      .def("ops_where", &Bridge::OpsNamed, "root"_a, "has_name"_a)
      .def("argument_free_ops", &Bridge::ArgumentFree, "root"_a, "counted"_a, "deepest"_a)
      .def("name_source", &Bridge::NameSource, "root"_a, "name"_a);
}

}  // namespace prefold
