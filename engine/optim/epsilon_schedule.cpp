#include "engine/optim/epsilon_schedule.h"

#include <fmt/format.h>

#include <cmath>

namespace ds {

void EpsilonOptions::describe(OptionList& list, const OptimizerOptions& optimizer) {
  list.add("eps-decay", decay, "Multiply --eps by this after each validation that is worse than the best")
      .within(1e-10, 1)
      .only_with("--optimizer adadelta", [&optimizer] { return optimizer.kind == OptimizerKind::adadelta; });
  list.add("reload-best", reload_best, "Then also go back to the best weights")
      .only_with("--eps-decay", [this, &optimizer] { return decays(optimizer); });
}

double EpsilonSchedule::scale(int64_t recoveries) const { return std::pow(options_.decay, recoveries); }

std::optional<Recovery> EpsilonSchedule::next_recovery(int64_t recoveries) const {
  if (!options_.decays(optimizer_)) return std::nullopt;
  return Recovery{.change = fmt::format("an eps of {:.3g}", optimizer_.epsilon * scale(recoveries + 1)),
                  .reloads_best = options_.reload_best};
}

}  // namespace ds
