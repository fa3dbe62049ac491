// Walks over ops that would cost the bindings a Python object for each.
#pragma once

#include <functional>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "cpp_kernels/mlir_bridge/c_api.h"

namespace prefold {

using Handles = std::vector<Handle>;
using Addresses = std::unordered_set<void*>;

// A context has one copy of each name, so `data()` identifies it.
inline std::string_view NameOf(const CApi& api, Handle op) {
  const Text text = api.IdentifierStr(api.OperationGetName(op));
  return {text.data, text.size};
}

// Appends the op and all that it holds, each before those inside it.
inline void AppendOps(const CApi& api, Handle root, Handles& ops) {
  const auto visit = [](Handle op, void* all) { return static_cast<Handles*>(all)->push_back(op), 0; };
  api.OperationWalk(root, visit, &ops, 0);
}

template <class Visit>
void ForEachBlock(const CApi& api, Handle op, Visit visit) {
  for (intptr_t region = 0, regions = api.OperationGetNumRegions(op); region < regions; ++region)
    for (Handle block = api.RegionGetFirstBlock(api.OperationGetRegion(op, region)); block;
         block = api.BlockGetNextInRegion(block))
      visit(block);
}

template <class Visit>
void ForEachUser(const CApi& api, Handle value, Visit visit) {
  for (Handle use = api.ValueGetFirstUse(value); use; use = api.OpOperandGetNextUse(use))
    visit(api.OpOperandGetOwner(use));
}

// The ops in and below the roots whose names pass the test, which hears of each name once.
Handles OpsWhere(const CApi& api, const Handles& roots, const std::function<bool(std::string_view)>& test);

// A region's blocks, each after those that dominate it.
Handles BlocksInOrder(const CApi& api, Handle region);

struct OutsideUses {
  Handles escaping;  // values
  Handles unused;    // ops
};

// What lies between some ops and the rest. A `conditional` op counts as one of them if all its users do.
OutsideUses FindOutsideUses(const CApi& api, const Handles& ops, const Handles& conditional);

// The suspects that have no users, and then their producers likewise, users first. `may_go` judges those that are not
// `harmless`.
Handles DeadOps(const CApi& api, Handles suspects, const Handles& harmless, const std::function<bool(Handle)>& may_go);

}  // namespace prefold
