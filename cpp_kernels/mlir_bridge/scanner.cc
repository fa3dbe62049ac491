#include "cpp_kernels/mlir_bridge/scanner.h"

#include <algorithm>

namespace prefold {
namespace {

uintptr_t Word(Handle handle) { return reinterpret_cast<uintptr_t>(handle.pointer); }

Handle DataOf(const CApi& api, Handle op, const OpKind& kind) {
  const std::string& name = kind.data_attribute;
  return name.empty() ? Handle{nullptr} : api.OperationGetAttributeByName(op, {name.data(), name.size()});
}

}  // namespace

size_t Scanner::KeyHash::operator()(const Key& key) const {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(key.data()), key.size() * sizeof(uintptr_t)});
}

const OpKind& Scanner::KindOf(Handle op) {
  const std::string_view name = NameOf(api_, op);
  const intptr_t operands = api_.OperationGetNumOperands(op), results = api_.OperationGetNumResults(op);
  const auto key = std::tuple(name.data(), operands, results);
  const auto known = kinds_.find(key);
  return (known != kinds_.end() ? known : kinds_.emplace(key, describe_(name, operands, results)).first)->second;
}

// MLIR keeps one copy of each name, attribute and type, so their addresses say all.
void Scanner::AddHead(Handle op, Handle data) {
  const intptr_t attributes = api_.OperationGetNumAttributes(op), results = api_.OperationGetNumResults(op);
  key_.insert(key_.end(), {Word(api_.OperationGetName(op)), KindOf(op).hides_properties ? ++unlike_any_ : 0,
                           uintptr_t(attributes), uintptr_t(results), uintptr_t(api_.OperationGetNumOperands(op))});
  for (intptr_t position = 0; position < attributes; ++position) {
    const auto [name, attribute] = api_.OperationGetAttribute(op, position);
    key_.insert(key_.end(), {Word(name), attribute.pointer == data.pointer ? 0 : Word(attribute)});
  }
  for (intptr_t position = 0; position < results; ++position)
    key_.push_back(Word(api_.ValueGetType(api_.OperationGetResult(op, position))));
}

// Each value gets a number where it is defined, or where it is first captured.
void Scanner::AddRegions(Handle op, Numbers& numbers, Handles& inputs) {
  Handles inside;
  AppendOps(api_, op, inside);
  const auto define = [&](Handle defined) { numbers.emplace(defined.pointer, numbers.size()); };
  for (const Handle holder : inside) {
    for (intptr_t position = 0; holder.pointer != op.pointer && position < api_.OperationGetNumResults(holder);
         ++position)
      define(api_.OperationGetResult(holder, position));
    for (intptr_t region = 0; region < api_.OperationGetNumRegions(holder); ++region) {
      key_.push_back(region);
      for (const Handle block : BlocksInOrder(api_, api_.OperationGetRegion(holder, region))) {
        define(block);
        key_.push_back(api_.BlockGetNumArguments(block));
        for (intptr_t position = 0; position < api_.BlockGetNumArguments(block); ++position) {
          define(api_.BlockGetArgument(block, position));
          key_.push_back(Word(api_.ValueGetType(api_.BlockGetArgument(block, position))));
        }
      }
    }
  }
  for (auto nested = inside.begin() + 1; nested != inside.end(); ++nested) {
    AddHead(*nested, {nullptr});
    key_.push_back(numbers.at(api_.OperationGetBlock(*nested).pointer));
    for (intptr_t position = 0; position < api_.OperationGetNumOperands(*nested); ++position) {
      const Handle value = api_.OperationGetOperand(*nested, position);
      const auto [entry, is_captured] = numbers.emplace(value.pointer, numbers.size());
      if (is_captured) inputs.push_back(value);
      key_.push_back(entry->second);
    }
    for (intptr_t position = 0; position < api_.OperationGetNumSuccessors(*nested); ++position)
      key_.push_back(numbers.at(api_.OperationGetSuccessor(*nested, position).pointer));
  }
}

ScannedOp Scanner::Scan(Handle op) {
  ScannedOp scanned{op, kNoForm, DataOf(api_, op, KindOf(op)), {}, 0};
  key_.clear();
  AddHead(op, scanned.data);
  for (intptr_t position = 0; position < api_.OperationGetNumOperands(op); ++position)
    scanned.inputs.push_back(api_.OperationGetOperand(op, position));
  if (api_.OperationGetNumRegions(op)) {
    Numbers numbers;
    AddRegions(op, numbers, scanned.inputs);
  }
  for (const Handle input : scanned.inputs) key_.push_back(Word(api_.ValueGetType(input)));
  scanned.form = forms_.try_emplace(key_, forms_.size() + 1).first->second;
  return scanned;
}

struct Scanner::Search {
  Scanner& scanner;
  const CApi& api;
  Handle& too_deep;
  std::vector<ScannedOp> found = {};
  Addresses free = {};

  bool IsFree(Handle op) {
    const intptr_t count = std::min(api.OperationGetNumOperands(op), scanner.KindOf(op).read_operands);
    for (intptr_t position = 0; position < count; ++position) {
      const Handle value = api.OperationGetOperand(op, position);
      if (!api.ValueIsAOpResult(value) || !free.count(api.OpResultGetOwner(value).pointer)) return false;
    }
    return api.OperationGetNumResults(op) && free.insert(op.pointer).second;
  }

  void Visit(Handle op, int depth_left) {
    const size_t at = found.size();
    found.push_back({op, kNoForm, {nullptr}, {}, 0});
    const bool is_free = IsFree(op);
    VisitInside(op, depth_left);
    if (is_free && !too_deep) found[at] = scanner.Scan(op);
    found[at].inside = found.size() - at - 1;
    if (!is_free && !found[at].inside) found.pop_back();
  }

  void VisitInside(Handle op, int depth_left) {
    for (intptr_t region = 0; region < api.OperationGetNumRegions(op) && !too_deep; ++region) {
      if (!depth_left) too_deep = op;
      for (const Handle block : too_deep ? Handles() : BlocksInOrder(api, api.OperationGetRegion(op, region)))
        for (Handle nested = api.BlockGetFirstOperation(block); nested; nested = api.OperationGetNextInBlock(nested))
          Visit(nested, depth_left - 1);
    }
  }
};

std::vector<ScannedOp> Scanner::ArgumentFreeOps(Handle root, int deepest, Handle& too_deep) {
  Search search{*this, api_, too_deep};
  search.VisitInside(root, deepest);
  return std::move(search.found);
}

const std::string* Scanner::TextThatMayName(Handle printable, bool is_type) {
  const auto [entry, is_new] = texts_.try_emplace(printable.pointer);
  std::string& text = entry->second;
  if (is_new) {
    (is_type ? api_.TypePrint : api_.AttributePrint)(printable, AppendText, &text);
    const bool may_name = text.find_first_of("@#!") != text.npos || text.find("dense_resource<") != text.npos;
    if (!may_name) std::string().swap(text);
  }
  return text.empty() ? nullptr : &text;
}

std::vector<Mention> Scanner::Mentions(Handle root) {
  std::vector<Mention> found;
  std::unordered_map<const std::string*, size_t> positions;
  const auto count = [&](Handle printable, bool is_type, bool is_data) {
    if (const std::string* text = TextThatMayName(printable, is_type)) {
      const auto [entry, is_new] = positions.try_emplace(text, found.size());
      if (is_new) found.push_back({text});
      ++(is_data ? found[entry->second].as_data : found[entry->second].otherwise);
    }
  };
  Handles ops;
  AppendOps(api_, root, ops);
  for (const Handle op : ops) {
    Handle data = DataOf(api_, op, KindOf(op));
    for (intptr_t position = 0, size = api_.OperationGetNumAttributes(op); position < size; ++position) {
      const Handle attribute = api_.OperationGetAttribute(op, position).attribute;
      const bool is_data = attribute.pointer == data.pointer;
      const bool is_plain = api_.AttributeIsADenseElements(attribute) || api_.AttributeIsAInteger(attribute) ||
                            api_.AttributeIsAFloat(attribute);
      if (!is_plain) count(attribute, false, is_data);
      if (is_data) data = {nullptr};  // a second attribute with that value is not the data
    }
    for (intptr_t position = 0; position < api_.OperationGetNumResults(op); ++position)
      count(api_.ValueGetType(api_.OperationGetResult(op, position)), true, false);
    ForEachBlock(api_, op, [&](Handle block) {
      for (intptr_t position = 0; position < api_.BlockGetNumArguments(block); ++position)
        count(api_.ValueGetType(api_.BlockGetArgument(block, position)), true, false);
    });
  }
  return found;
}

}  // namespace prefold
