// Takes ops from MLIR in bulk. Ops that differ only in their operands, locations and constant data share a number.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "cpp_kernels/mlir_bridge/walks.h"

namespace prefold {

// What the caller says about the ops of one name with so many operands and results.
struct OpKind {
  intptr_t read_operands;      // the others may only give it a place to write
  std::string data_attribute;  // that holds the elements of a constant or a global
  bool hides_properties;       // so that no two such ops are known to be alike
};

struct ScannedOp {
  Handle op;
  size_t form;     // the number that it shares with its like; kNoForm if it only holds ops that were found
  Handle data;     // a constant's attribute
  Handles inputs;  // its operands, then the values that its regions capture, in the order of their first use
  size_t inside;   // how many of the entries that follow lie inside it
};

// One of a module's attributes or types that may name a resource or a symbol.
struct Mention {
  const std::string* text;
  size_t as_data = 0, otherwise = 0;  // how often it occurs
};

class Scanner {
 public:
  using Describe = std::function<OpKind(std::string_view, intptr_t, intptr_t)>;
  static constexpr size_t kNoForm = 0;

  Scanner(const CApi& api, Describe describe) : api_(api), describe_(std::move(describe)) {}

  // The ops below `root` that depend on no block argument, and those that hold such ops, definitions before uses.
  // Sets `too_deep` to an op whose regions lie deeper than the limit.
  std::vector<ScannedOp> ArgumentFreeOps(Handle root, int deepest, Handle& too_deep);

  ScannedOp Scan(Handle op);

  std::vector<Mention> Mentions(Handle root);

 private:
  using Key = std::vector<uintptr_t>;
  struct KeyHash {
    size_t operator()(const Key& key) const;
  };
  using Numbers = std::unordered_map<void*, uintptr_t>;
  struct Search;

  const OpKind& KindOf(Handle op);
  void AddHead(Handle op, Handle data);
  void AddRegions(Handle op, Numbers& numbers, Handles& inputs);
  const std::string* TextThatMayName(Handle printable, bool is_type);

  const CApi& api_;
  const Describe describe_;
  std::map<std::tuple<const char*, intptr_t, intptr_t>, OpKind> kinds_;
  std::unordered_map<Key, size_t, KeyHash> forms_;
  std::unordered_map<void*, std::string> texts_;  // attributes and types never change; empty if it names nothing
  Key key_;
  uintptr_t unlike_any_ = 0;
};

}  // namespace prefold
