// How an op with a fast GPU kernel gets checked at start-up. It calls offer_for_check() with its own arguments. In an
// ordinary pass that does nothing. In the check's pass, the op is run again on stand-ins for those arguments.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "engine/core/context.h"

namespace ds {

// Makes what takes the place of an op's arguments.
class StandIns {
 public:
  virtual ~StandIns() = default;

  // One of the same shape and layout, with made-up values and a gradient of its own. Undefined if `real` is.
  virtual Var like(const Var& real) = 0;
  // A place for a second result.
  virtual Var* place_for_result() = 0;
  // A setting that may pick another kernel. Calls that agree in these, and in their operands' shapes, are checked once.
  virtual void note(std::span<const std::byte> setting) = 0;
};

class OpChecker {
 public:
  using Call = std::function<Var(Context&)>;

  virtual ~OpChecker() = default;
  // Throws if the op is wrong.
  virtual void check(const Context& ctx, std::string_view op, const std::function<Call(StandIns&)>& bind) = 0;
};

// Each type of argument needs a stand_in(). This one is for enums, integers and structs of them. A struct that holds a
// Var, a float or a name has its own, beside its definition.
template <class Setting>
requires std::has_unique_object_representations_v<Setting> Setting stand_in(StandIns& make, const Setting& setting) {
  make.note(std::as_bytes(std::span(&setting, 1)));
  return setting;
}
inline float stand_in(StandIns& make, float setting) {
  make.note(std::as_bytes(std::span(&setting, 1)));
  return setting;
}
inline Var stand_in(StandIns& make, const Var& real) { return make.like(real); }
inline std::vector<Var> stand_in(StandIns& make, const std::vector<Var>& real) {
  std::vector<Var> made;
  made.reserve(real.size());
  for (const Var& each : real) made.push_back(make.like(each));
  return made;
}
inline LayoutPtr stand_in(StandIns& /*make*/, const LayoutPtr& layout) { return layout; }
inline std::span<const int32_t> stand_in(StandIns& make, std::span<const int32_t> indices) {
  stand_in(make, indices.size());
  return indices;
}

// `op` is called as op(context, arguments...), and `name` is what a warning calls it.
template <class Op, class... Args>
void offer_for_check(const Context& ctx, std::string_view name, Op op, const Args&... arguments) {
  if (ctx.checker() == nullptr) return;
  ctx.checker()->check(ctx, name, [&](StandIns& make) -> OpChecker::Call {
    return [op, made = std::tuple<Args...>{stand_in(make, arguments)...}](Context& c) {
      return std::apply([&](const Args&... each) { return op(c, each...); }, made);
    };
  });
}

}  // namespace ds
