// Walks that would cost the bindings a Python object for every op. Callbacks hear of each kind of op once.
#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "cpp_kernels/mlir_bridge/c_api.h"

namespace prefold {

inline std::string_view NameOf(const CApi& api, Handle op) {
  const Text text = api.IdentifierStr(api.OperationGetName(op));
  return {text.data, text.size};
}

// Each op comes before those inside it.
inline std::vector<Handle> OpsWhere(const CApi& api, Handle root, const std::function<bool(std::string_view)>& test) {
  std::vector<Handle> ops, found;
  const auto visit = [](Handle op, void* all) { return static_cast<std::vector<Handle>*>(all)->push_back(op), 0; };
  api.OperationWalk(root, visit, &ops, 0);
  std::unordered_map<const char*, bool> passes;  // a context has one copy of each name
  for (const Handle op : ops) {
    const auto [entry, is_new] = passes.try_emplace(NameOf(api, op).data());
    if (is_new) entry->second = test(NameOf(api, op));
    if (entry->second) found.push_back(op);
  }
  return found;
}

// Finds the ops that depend on no block argument, and those that hold such ops.
class ArgumentFreeOps {
 public:
  // Says how many of an op's first operands count, given its name and its numbers of operands and results.
  using Counted = std::function<intptr_t(std::string_view, intptr_t, intptr_t)>;

  ArgumentFreeOps(const CApi& api, Counted counted) : api_(api), counted_(std::move(counted)) {}

  // Says whether any op inside was found. One that is nested too deeply to search counts as found.
  bool Search(Handle parent, int depth_left) {
    const intptr_t regions = api_.OperationGetNumRegions(parent);
    if (!regions || !depth_left) return regions;
    std::vector<Handle> found;
    bool is_in_order = true;
    for (intptr_t region = 0; region < regions; ++region) {
      Handle block = api_.RegionGetFirstBlock(api_.OperationGetRegion(parent, region));
      for (int blocks = 1; block; block = api_.BlockGetNextInRegion(block), ++blocks) {
        is_in_order &= blocks == 1;
        for (Handle op = api_.BlockGetFirstOperation(block); op; op = api_.OperationGetNextInBlock(op))
          if (Search(op, depth_left - 1) | IsFree(op)) found.push_back(op);
      }
    }
    if (is_in_order && !found.empty()) inside[parent.pointer] = found;
    return !found.empty();
  }

  // Only for ops whose regions have one block each.
  std::unordered_map<void*, std::vector<Handle>> inside;

 private:
  bool IsFree(Handle op) {
    const intptr_t operands = api_.OperationGetNumOperands(op), results = api_.OperationGetNumResults(op);
    const auto [entry, is_new] = counts_.try_emplace({NameOf(api_, op).data(), operands, results});
    if (is_new) entry->second = std::min(operands, counted_(NameOf(api_, op), operands, results));
    for (intptr_t position = 0; position < entry->second; ++position) {
      const Handle value = api_.OperationGetOperand(op, position);
      if (!api_.ValueIsAOpResult(value) || dependent_.count(api_.OpResultGetOwner(value).pointer))
        return dependent_.insert(op.pointer), false;
    }
    return results;
  }

  const CApi& api_;
  const Counted counted_;
  std::map<std::tuple<const char*, intptr_t, intptr_t>, intptr_t> counts_;
  std::unordered_set<void*> dependent_;
};

}  // namespace prefold
