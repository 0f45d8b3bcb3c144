#include "models/open/build_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/profile.h"
#include "models/import/blank.h"
#include "models/import/hugging_face_folder.h"
#include "models/import/nemo_archive.h"
#include "models/open/hugging_face.h"
#include "models/open/nemo.h"
#include "models/open/peers.h"
#include "models/open/peft.h"
#include "models/registry.h"

namespace ds {
namespace {

// Sets `options` from the defaults, then from what is recorded, and then from what the user gave.
template <class Options>
void settle(Options& options, const Settings& defaults, const Settings& recorded, const Settings& given) {
  OptionList list;
  options.describe(list);
  list.apply_defaults(defaults);
  for (const auto& [name, text] : recorded) {
    if (!given.contains(name)) list.at(name).set(text);
  }
  for (const auto& [name, text] : given) {
    if (list.contains(name)) list.at(name).set(text);
  }
}

// Only what the architecture or the importer decides.
Settings settled_decoding(const Architecture& architecture, const Settings& defaults, const Settings& recorded) {
  Settings others = defaults;
  std::erase_if(others, [&](const auto& item) { return recorded.contains(item.first); });
  Settings settings = architecture.decoding(recorded, others);
  std::erase_if(settings,
                [&](const auto& item) { return !defaults.contains(item.first) && !recorded.contains(item.first); });
  return settings;
}

std::unique_ptr<Model> declare_foreign(const ForeignModel& foreign, const Settings& given) {
  const std::unique_ptr<Architecture> architecture = make_architecture(foreign.architecture);
  settle(*architecture, {}, foreign.architecture_settings, given);
  const Settings defaults = architecture->defaults();

  data::FeatureOptions features;
  settle(features, defaults, foreign.features, given);
  if (!foreign.features.contains("window-size") && !given.contains("window-size"))
    features.window_size = features.front_end->window_size;
  if (features.uses_cmvn()) {
    if (foreign.cmvn.empty()) fail("--normalize global needs statistics; give --cmvn-path");
    features.cmvn = foreign.cmvn;
  }

  if (foreign.is_bare_encoder) return std::make_unique<Model>(*architecture, features, std::nullopt);
  if (!foreign.labels && architecture->takes_labels()) fail("it has no labels");
  std::optional<data::Labels> labels;
  if (foreign.labels) labels.emplace(*foreign.labels);
  return std::make_unique<Model>(*architecture, features, std::move(labels),
                                 settled_decoding(*architecture, defaults, foreign.decoding));
}

std::string first_few(const std::vector<std::string>& items) {
  constexpr ptrdiff_t kShown = 5;
  const ptrdiff_t hidden = std::max<ptrdiff_t>(std::ssize(items) - kShown, 0);
  return fmt::format("{}{}", fmt::join(items.begin(), items.end() - hidden, ", "),
                     hidden > 0 ? fmt::format(" and {} more", hidden) : "");
}

void require_fitting_tensors(const StoredTensors& tensors, const Model& model) {
  std::vector<std::string> missing, misshapen, surplus;
  std::set<std::string_view> needed;
  for (const Parameter& parameter : model.parameters().all()) {
    needed.insert(parameter.name());
    const auto found = tensors.find(parameter.name());
    if (found == tensors.end()) {
      missing.push_back(parameter.name());
    } else if (found->second.shape != parameter.shape()) {
      misshapen.push_back(fmt::format("{} is {} instead of {}", parameter.name(), to_string(found->second.shape),
                                      to_string(parameter.shape())));
    }
  }
  for (const auto& [name, tensor] : tensors) {
    if (!needed.contains(name)) surplus.push_back(fmt::format("{:.100}", name));
  }
  std::vector<std::string> faults;
  if (!missing.empty()) faults.push_back("Missing: " + first_few(missing));
  if (!surplus.empty()) faults.push_back("Surplus: " + first_few(surplus));
  if (!misshapen.empty()) faults.push_back("Misshapen: " + first_few(misshapen));
  if (faults.empty()) return;
  fail("its tensors do not fit the {} that its settings describe, on features of width {}. {}",
       model.architecture_name(), model.features().width(), fmt::join(faults, ". "));
}

StoredTensor checked_when_fetched(const StoredTensors& tensors, const std::string& name) {
  const StoredTensor& stored = tensors.at(name);
  const auto fetch = [stored, name] {
    try {
      HostTensor values = stored.fetch();
      if (!values.is_finite())
        fail("it has values that are not finite; take a checkpoint from before the training diverged");
      return values;
    } catch (const Error& error) {
      fail("tensor {}: {}", name, error.what());
    }
  };
  return {stored.shape, fetch};
}

// Options that were assumed for the same reason share a line.
void report_assumptions(const ForeignModel& foreign, const Model& model, const OpenOptions& options) {
  Settings values = settings_of(model.features().options());
  values.insert(model.architecture_settings().begin(), model.architecture_settings().end());
  std::map<std::string, std::string> by_reason;
  for (const auto& [name, reason] : foreign.assumed) {
    if (options.given.contains(name)) continue;
    const std::string& value = values.at(name);
    by_reason[reason] += value == "true"    ? " --" + name
                         : value == "false" ? " --no-" + name
                                            : fmt::format(" --{} {}", name, value);
  }
  for (const auto& [reason, words] : by_reason) options.warn(fmt::format("assumed{}: {}", words, reason));
  for (const std::string& warning : foreign.warnings) options.warn(warning);
  if (!foreign.lm_path.empty())
    options.warn(fmt::format("the bundled language model stays behind; to use it, give --lm-path {}", foreign.lm_path));
}

}  // namespace

ForeignModel import_model(const std::string& location, const Settings& given) {
  const profile::Span span("import a model");
  if (is_nemo_archive(location) && !is_hugging_face(location)) return import_nemo(location);
  // As in pyannote's repositories.
  const std::filesystem::path folder = location;
  if (std::error_code absent; !std::filesystem::exists(folder / "config.json", absent) &&
                              std::filesystem::exists(folder / "pytorch_model.bin", absent))
    return import_peer(folder / "pytorch_model.bin", given);
  if (is_peft_folder(location)) return import_peft(location);
  return is_hugging_face(location) ? import_hugging_face(location) : import_peer(location, given);
}

std::unique_ptr<Model> build_model(const ForeignModel& foreign, const std::string& location, Stream& stream,
                                   const OpenOptions& options) {
  try {
    std::unique_ptr<Model> model = declare_foreign(foreign, options.given);
    model->set_scoring(foreign.scoring);
    model->set_longest_clip_seconds(foreign.longest_clip_seconds);
    require_fitting_tensors(foreign.tensors, *model);
    model->parameters().load(
        stream, [&](const Parameter& parameter) { return checked_when_fetched(foreign.tensors, parameter.name()); },
        options.precision);
    if (const std::optional<int> blank = rival_that_is_blank(*model, stream, foreign.rival_blanks)) {
      ForeignModel mended = foreign;
      mended.warnings.push_back(fmt::format("{}: the network uses label {}, {:.40}, as its blank, so that replaces {}",
                                            location, *blank, foreign.labels->symbols[*blank],
                                            foreign.labels->roles.blank));
      move_blank(*mended.labels, *blank);
      mended.rival_blanks.clear();
      model.reset();
      return build_model(mended, location, stream, options);
    }
    if (options.warn) report_assumptions(foreign, *model, options);
    return model;
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    fail("{}, a model of {}: {:.1500}", location, foreign.system, error.what());
  }
}

}  // namespace ds
