#include "engine/comm/call_ledger.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/strings.h"

namespace ds::comm {

const char* collective_name(Call::Kind kind) {
  if (kind == Call::Kind::reduce_scatter) return "reduce_scatter";
  if (kind == Call::Kind::all_gather_parts) return "all_gather_parts";
  return kind == Call::Kind::all_reduce ? "all_reduce" : "broadcast";
}

std::string Call::text() const {
  if (kind == Kind::finish || kind == Kind::leave) return "has finished its work";
  if (kind == Kind::enqueued) return "has enqueued a collective";
  if (kind == Kind::all_gather) return "calls all_gather";
  return fmt::format("calls {} on {}", collective_name(kind), counted(count, fmt::format("{} value", name_of(type))));
}

std::optional<CallLedger::Entry> CallLedger::record(int member, const Call& call, double time) {
  const std::optional<Entry> first = owed_by(member);
  if (!first) open_.push_back({made_[member], call, member, time});
  ++made_[member];
  if (*std::min_element(made_.begin(), made_.end()) > open_.front().number) open_.pop_front();
  return first && first->call != call ? first : std::nullopt;
}

std::optional<CallLedger::Entry> CallLedger::owed_by(int member) const {
  if (open_.empty() || made_[member] > open_.back().number) return std::nullopt;
  return open_[made_[member] - open_.front().number];
}

}  // namespace ds::comm
