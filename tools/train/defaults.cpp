#include "tools/train/defaults.h"

#include <fmt/format.h>

#include "models/registry.h"

namespace ds::cli {
namespace {

void lay_over(Settings& defaults, const Settings& layer) {
  for (const auto& [name, value] : layer) defaults[name] = value;
}

Settings inherited_from(const Model& origin, const Architecture& architecture) {
  Settings settings = origin.architecture_settings();
  lay_over(settings, settings_of(origin.features().options()));
  if (origin.has_labels()) lay_over(settings, settings_of(origin.labels().spec().text));
  const std::unique_ptr<Architecture> former = make_architecture(origin.architecture_name());
  apply_settings(*former, origin.architecture_settings());
  if (former->optional_heads() == architecture.optional_heads()) lay_over(settings, origin.decoding());
  return settings;
}

// No rate itself is this high, so such an --lr was written for the schedule that the architecture has from scratch.
bool means_noam(const DefaultSources& sources, const Settings& given) {
  constexpr double kLeastFactor = 0.01;
  if (given.contains("lr-schedule")) return sources.settings.schedule.decay == Decay::noam;
  return given.contains("lr") && sources.settings.schedule.lr >= kLeastFactor &&
         overlay<TrainSettings>({}, sources.architecture.defaults()).schedule.decay == Decay::noam;
}

// A replaced system's command has its own way to train, and gets only the safeguards.
Settings for_fine_tuning(const DefaultSources& sources, const Settings& given) {
  Settings settings = {{"freeze-statistics", "true"}};
  if (!given.contains("val-manifest")) settings["val-fraction"] = "0.1";
  if (sources.invocation.is_a_peers()) return settings;
  settings["sortaGrad"] = "false";
  lay_over(settings, sources.architecture.fine_tuning_defaults());
  lay_over(settings, sources.task.fine_tuning_defaults(*sources.origin));
  if (sources.settings.adapters.rank > 0) settings["lr"] = "5e-4";
  if (means_noam(sources, given)) {
    for (const char* name : {"lr", "lr-schedule", "warmup-steps", "warmup-fraction", "min-lr"}) settings.erase(name);
  }
  // What a peer's flag implies is as good as given.
  std::erase_if(settings, [&](const auto& option) { return sources.invocation.defaults().contains(option.first); });
  return settings;
}

// A default rate suits the optimiser and the schedule that come with it, and not those that take another scale.
Settings implied_rate(const Settings& defaults, const DefaultSources& sources) {
  const bool is_a_factor = sources.settings.lr_is_a_factor();
  const bool is_a_peers = sources.invocation.defaults().contains("lr");
  if (defaults.contains("lr") && (is_a_peers || overlay<TrainSettings>({}, defaults).lr_is_a_factor() == is_a_factor))
    return {};
  if (is_a_factor) return {{"lr", "1"}};
  return {{"lr", sources.origin != nullptr ? "5e-5" : fmt::format("{}", ScheduleOptions().lr)}};
}

Settings implied_by_features(const DefaultSources& sources) {
  const data::FrontEnd* front_end = sources.settings.features.front_end;
  if (sources.origin != nullptr && sources.origin->features().options().front_end == front_end) return {};
  return front_end->defaults();
}

}  // namespace

void apply_defaults(const DefaultSources& sources, OptionList& list) {
  const Model* origin = sources.origin;
  // An architecture's defaults may depend on its own options.
  if (origin != nullptr) list.apply_defaults(origin->architecture_settings());
  Settings defaults = sources.architecture.defaults();
  lay_over(defaults, sources.invocation.defaults());
  if (origin != nullptr) {
    lay_over(defaults, inherited_from(*origin, sources.architecture));
    lay_over(defaults, for_fine_tuning(sources, list.given_settings()));
  }
  list.apply_defaults(defaults);
  list.apply_defaults(implied_rate(defaults, sources));
  list.apply_defaults(implied_by_features(sources));
  list.apply_defaults(sources.task.implied_defaults(origin));
}

std::string apply_defaults_of_run(const RunRecord& run, OptionList& list) {
  if (run.identity.settings.at("arch") != list.at("arch").text()) return "";
  const Settings own = run.own_defaults();
  std::string changed;
  for (const Option& option : list) {
    const auto found = own.find(option.name());
    if (found == own.end() || option.given() || found->second == option.text()) continue;
    list.apply_defaults({*found});
    changed += fmt::format(" --{}={}", found->first, found->second);
  }
  return changed;
}

}  // namespace ds::cli
