#include "cpp_kernels/mlir_bridge/walks.h"

namespace prefold {
namespace {

Addresses AddressesOf(const Handles& handles) {
  Addresses addresses(2 * handles.size());
  for (const Handle handle : handles) addresses.insert(handle.pointer);
  return addresses;
}

}  // namespace

Handles OpsWhere(const CApi& api, const Handles& roots, const std::function<bool(std::string_view)>& test) {
  Handles ops, found;
  for (const Handle root : roots) AppendOps(api, root, ops);
  std::unordered_map<const char*, bool> passes;
  for (const Handle op : ops) {
    const auto [entry, is_new] = passes.try_emplace(NameOf(api, op).data());
    if (is_new) entry->second = test(NameOf(api, op));
    if (entry->second) found.push_back(op);
  }
  return found;
}

// A block is reached only through those that dominate it, so any search from the entry meets them first.
Handles BlocksInOrder(const CApi& api, Handle region) {
  Handles blocks;
  for (Handle block = api.RegionGetFirstBlock(region); block; block = api.BlockGetNextInRegion(block))
    blocks.push_back(block);
  if (blocks.size() < 3) return blocks;
  Handles ordered{blocks[0]};
  Addresses reached{blocks[0].pointer};
  for (size_t next = 0; next < ordered.size(); ++next) {
    const Handle last = api.BlockGetTerminator(ordered[next]);
    for (intptr_t position = 0; last && position < api.OperationGetNumSuccessors(last); ++position) {
      const Handle successor = api.OperationGetSuccessor(last, position);
      if (reached.insert(successor.pointer).second) ordered.push_back(successor);
    }
  }
  for (const Handle block : blocks)
    if (!reached.count(block.pointer)) ordered.push_back(block);
  return ordered;
}

OutsideUses FindOutsideUses(const CApi& api, const Handles& ops, const Handles& conditional) {
  Addresses inside = AddressesOf(ops);
  const auto is_inside = [&](Handle op) {
    while (op && !inside.count(op.pointer)) op = api.OperationGetParentOperation(op);
    return static_cast<bool>(op);
  };
  OutsideUses found;
  // Says whether the op has any user, and appends its results that have one outside.
  const auto survey = [&](Handle op, Handles& escaping) {
    bool is_used = false;
    for (intptr_t position = 0; position < api.OperationGetNumResults(op); ++position) {
      const Handle result = api.OperationGetResult(op, position);
      bool escapes = false;
      ForEachUser(api, result, [&](Handle user) { is_used = true, escapes = escapes || !is_inside(user); });
      if (escapes) escaping.push_back(result);
    }
    return is_used;
  };
  for (auto op = conditional.rbegin(); op != conditional.rend(); ++op) {
    Handles escaping;
    if (survey(*op, escaping) && escaping.empty()) inside.insert(op->pointer);
  }
  for (const Handle op : ops)
    if (!survey(op, found.escaping)) found.unused.push_back(op);
  return found;
}

Handles DeadOps(const CApi& api, Handles suspects, const Handles& harmless, const std::function<bool(Handle)>& may_go) {
  const Addresses known = AddressesOf(harmless);
  Addresses dead(2 * harmless.size());
  std::unordered_map<void*, intptr_t> uses_left(2 * harmless.size());
  const auto uses = [&](Handle value) -> intptr_t& {
    const auto [entry, is_new] = uses_left.try_emplace(value.pointer, 0);
    if (is_new) ForEachUser(api, value, [count = &entry->second](Handle) { ++*count; });
    return entry->second;
  };
  Handles order, inside;
  while (!suspects.empty()) {
    const Handle op = suspects.back();
    suspects.pop_back();
    bool stays = dead.count(op.pointer);
    for (intptr_t position = 0; position < api.OperationGetNumResults(op); ++position)
      stays = stays || uses(api.OperationGetResult(op, position));
    if (stays || !(known.count(op.pointer) || may_go(op))) continue;
    order.push_back(op);
    inside.clear();
    AppendOps(api, op, inside);
    for (const Handle nested : inside) {
      if (!dead.insert(nested.pointer).second) continue;
      for (intptr_t position = 0; position < api.OperationGetNumOperands(nested); ++position) {
        const Handle value = api.OperationGetOperand(nested, position);
        if (!--uses(value) && api.ValueIsAOpResult(value)) suspects.push_back(api.OpResultGetOwner(value));
      }
    }
  }
  return order;
}

}  // namespace prefold
