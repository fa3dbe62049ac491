// The part of MLIR's stable C API that the bridge calls. It is looked up at run time in the bindings' own
// library, so one build serves every namespace and links against none.
#pragma once

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

namespace prefold {

// Every MLIR handle is a struct of one pointer.
struct Handle {
  void* pointer;
  explicit operator bool() const { return pointer != nullptr; }
};

struct Text {
  const char* data;
  size_t size;
};

struct NamedAttribute {
  Handle name, attribute;
};

inline void AppendText(Text piece, void* all) { static_cast<std::string*>(all)->append(piece.data, piece.size); }

using TextCallback = void (*)(Text, void*);
using WalkCallback = int (*)(Handle, void*);

class Library {
 public:
  // Symbols resolve through the extension module's dependencies.
  explicit Library(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
    if (!handle_) throw std::runtime_error(path + " is not loaded");
  }

  void* Find(const char* name) const { return dlsym(handle_, name); }

 private:
  void* handle_;
};

// A missing symbol is an error only when it is called.
template <class Signature>
class Function;

template <class Result, class... Args>
class Function<Result(Args...)> {
 public:
  Function(const Library& library, const char* name)
      : name_(name), call_(reinterpret_cast<Result (*)(Args...)>(library.Find(name))) {}

  Result operator()(Args... args) const {
    if (!call_) throw std::runtime_error(std::string("these MLIR bindings lack ") + name_);
    return call_(args...);
  }

  explicit operator bool() const { return call_ != nullptr; }

 private:
  const char* name_;
  Result (*call_)(Args...);
};

struct CApi {
  explicit CApi(const std::string& path) : library(path) {}

  Library library;
#define PREFOLD_IMPORT(name, ...) \
  Function<__VA_ARGS__> name { library, "mlir" #name }
  PREFOLD_IMPORT(AttributeGetType, Handle(Handle));
  PREFOLD_IMPORT(AttributeIsADenseElements, bool(Handle));
  PREFOLD_IMPORT(AttributeIsADenseResourceElements, bool(Handle));
  PREFOLD_IMPORT(AttributeIsAFloat, bool(Handle));
  PREFOLD_IMPORT(AttributeIsAInteger, bool(Handle));
  PREFOLD_IMPORT(AttributePrint, void(Handle, TextCallback, void*));
  PREFOLD_IMPORT(BlockArgumentSetLocation, void(Handle, Handle));
  PREFOLD_IMPORT(BlockGetArgument, Handle(Handle, intptr_t));
  PREFOLD_IMPORT(BlockGetFirstOperation, Handle(Handle));
  PREFOLD_IMPORT(BlockGetNextInRegion, Handle(Handle));
  PREFOLD_IMPORT(BlockGetNumArguments, intptr_t(Handle));
  PREFOLD_IMPORT(BlockGetTerminator, Handle(Handle));
  PREFOLD_IMPORT(DenseElementsAttrGetRawData, const void*(Handle));
  PREFOLD_IMPORT(DenseElementsAttrGetSplatValue, Handle(Handle));
  PREFOLD_IMPORT(DenseElementsAttrIsSplat, bool(Handle));
  PREFOLD_IMPORT(DenseElementsAttrRawBufferGet, Handle(Handle, size_t, const void*));
  PREFOLD_IMPORT(DenseElementsAttrSplatGet, Handle(Handle, Handle));
  PREFOLD_IMPORT(IdentifierStr, Text(Handle));
  PREFOLD_IMPORT(LocationFileLineColGet, Handle(Handle, Text, unsigned, unsigned));
  PREFOLD_IMPORT(LocationFileLineColRangeGetFilename, Handle(Handle));
  PREFOLD_IMPORT(LocationFileLineColRangeGetStartColumn, int(Handle));
  PREFOLD_IMPORT(LocationFileLineColRangeGetStartLine, int(Handle));
  PREFOLD_IMPORT(LocationGetContext, Handle(Handle));
  PREFOLD_IMPORT(LocationIsAFileLineColRange, bool(Handle));
  PREFOLD_IMPORT(LocationPrint, void(Handle, TextCallback, void*));
  PREFOLD_IMPORT(OpOperandGetNextUse, Handle(Handle));
  PREFOLD_IMPORT(OpOperandGetOwner, Handle(Handle));
  PREFOLD_IMPORT(OpPrintingFlagsAssumeVerified, void(Handle));
  PREFOLD_IMPORT(OpPrintingFlagsCreate, Handle());
  PREFOLD_IMPORT(OpPrintingFlagsDestroy, void(Handle));
  PREFOLD_IMPORT(OpPrintingFlagsElideLargeElementsAttrs, void(Handle, intptr_t));
  PREFOLD_IMPORT(OpPrintingFlagsElideLargeResourceString, void(Handle, intptr_t));
  PREFOLD_IMPORT(OpPrintingFlagsEnableDebugInfo, void(Handle, bool, bool));
  PREFOLD_IMPORT(OpPrintingFlagsPrintGenericOpForm, void(Handle));
  PREFOLD_IMPORT(OpResultGetOwner, Handle(Handle));
  PREFOLD_IMPORT(OperationDestroy, void(Handle));
  PREFOLD_IMPORT(OperationGetAttribute, NamedAttribute(Handle, intptr_t));
  PREFOLD_IMPORT(OperationGetAttributeByName, Handle(Handle, Text));
  PREFOLD_IMPORT(OperationGetBlock, Handle(Handle));
  PREFOLD_IMPORT(OperationGetLocation, Handle(Handle));
  PREFOLD_IMPORT(OperationGetName, Handle(Handle));
  PREFOLD_IMPORT(OperationGetNextInBlock, Handle(Handle));
  PREFOLD_IMPORT(OperationGetNumAttributes, intptr_t(Handle));
  PREFOLD_IMPORT(OperationGetNumOperands, intptr_t(Handle));
  PREFOLD_IMPORT(OperationGetNumRegions, intptr_t(Handle));
  PREFOLD_IMPORT(OperationGetNumResults, intptr_t(Handle));
  PREFOLD_IMPORT(OperationGetNumSuccessors, intptr_t(Handle));
  PREFOLD_IMPORT(OperationGetOperand, Handle(Handle, intptr_t));
  PREFOLD_IMPORT(OperationGetParentOperation, Handle(Handle));
  PREFOLD_IMPORT(OperationGetRegion, Handle(Handle, intptr_t));
  PREFOLD_IMPORT(OperationGetResult, Handle(Handle, intptr_t));
  PREFOLD_IMPORT(OperationGetSuccessor, Handle(Handle, intptr_t));
  PREFOLD_IMPORT(OperationPrintWithFlags, void(Handle, Handle, TextCallback, void*));
  PREFOLD_IMPORT(OperationSetAttributeByName, void(Handle, Text, Handle));
  PREFOLD_IMPORT(OperationSetLocation, void(Handle, Handle));
  PREFOLD_IMPORT(OperationWalk, void(Handle, WalkCallback, void*, int));
  PREFOLD_IMPORT(OperationWriteBytecode, void(Handle, TextCallback, void*));
  PREFOLD_IMPORT(RankedTensorTypeGet, Handle(intptr_t, const int64_t*, Handle, Handle));
  PREFOLD_IMPORT(RegionGetFirstBlock, Handle(Handle));
  PREFOLD_IMPORT(TypeIsAShaped, bool(Handle));
  PREFOLD_IMPORT(TypePrint, void(Handle, TextCallback, void*));
  PREFOLD_IMPORT(ValueGetFirstUse, Handle(Handle));
  PREFOLD_IMPORT(ValueGetLocation, Handle(Handle));
  PREFOLD_IMPORT(ValueGetType, Handle(Handle));
  PREFOLD_IMPORT(ValueIsAOpResult, bool(Handle));
#undef PREFOLD_IMPORT
};

}  // namespace prefold
