#include "tools/cli/invocation.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <utility>

#include "common/spelling.h"
#include "common/strings.h"
#include "tools/cli/console.h"

namespace ds::cli {
namespace {

// A later one overrides an earlier, wherever it stands: EEND_PyTorch's, ours, and ESPnet's two.
constexpr std::array<std::string_view, 4> kConfigFlags = {"-c", "--config", "--config2", "--config3"};

std::string key_of(const std::string& word) { return word.substr(0, word.find('=')); }

// Not a negative number, nor the "-" that stands for standard input.
bool is_dashed(const std::string& word) {
  return word.size() > 1 && word[0] == '-' && std::isdigit(static_cast<unsigned char>(word[1])) == 0 && word[1] != '.';
}

// deepspeech.pytorch's +configs=an4 names configs/an4.yaml.
std::optional<std::string> hydra_file(const std::string& word) {
  const std::string key = key_of(word);
  if (key == word || (key != "+configs" && key != "+experiment")) return std::nullopt;
  return fmt::format("{}/{}.yaml", key.substr(1), word.substr(key.size() + 1));
}

// How Python's configurations say that an option is not in use.
bool is_unset(const Argument& argument) {
  const std::string text = argument.text();
  const bool is_keyed = !argument.spelling.starts_with('-');
  return text.empty() || (is_keyed && (text == "null" || text == "''")) ||
         (is_keyed && text == "None" && argument.name() != "feat-extractor");
}

Option* own_option(OptionList& options, const std::string& spelling) {
  if (!spelling.starts_with("--")) return nullptr;
  const std::string name = spelling.substr(2);
  if (options.contains(name)) return &options.at(name);
  return name.starts_with("no-") && options.contains(name.substr(3)) ? &options.at(name.substr(3)) : nullptr;
}

Takes arity_of(const Option& option) {
  if (option.kind() == Option::Kind::flag) return Takes::nothing;
  return option.kind() == Option::Kind::list ? Takes::values : Takes::value;
}

}  // namespace

std::vector<std::string> configuration_paths(const CommandLine& command_line) {
  const std::vector<std::string>& words = command_line.words();
  std::vector<std::string> paths;
  for (const std::string& word : words) {
    if (const auto file = hydra_file(word)) paths.push_back(*file);
  }
  for (const std::string_view flag : kConfigFlags) {
    for (size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
      if (key_of(words[i]) != flag) continue;
      if (words[i] != flag) paths.push_back(words[i].substr(flag.size() + 1));
      if (words[i] == flag && i + 1 < words.size()) paths.push_back(words[i + 1]);
    }
  }
  return paths;
}

Invocation::Invocation(CommandLine command_line, Program program, std::vector<Argument> from_files)
    : command_line_(std::move(command_line)), program_(program), from_files_(std::move(from_files)) {}

std::optional<std::string> Invocation::peek(const std::string& name) const {
  std::optional<std::string> value;
  for (const Argument& argument : from_files_) value = argument.name() == name ? argument.text() : value;
  return command_line_.peek(name) ? command_line_.peek(name) : value;
}

const Style* Invocation::style_of(const Peer& peer) const {
  std::vector<std::string> names;
  names.reserve(from_files_.size());
  for (const Argument& argument : from_files_) names.push_back(argument.name());
  const std::vector<std::string>& words = command_line_.words();
  for (size_t i = 0; i < words.size(); ++i) {
    const bool is_keyed = key_of(words[i]) != words[i] && (i == 0 || !is_dashed(words[i - 1]));
    if (is_dashed(words[i]) || is_keyed) names.push_back(plain_name(key_of(words[i])));
  }
  for (const Style& style : peer.styles) {
    for (const std::string_view spelling : split(style.markers, ' ')) {
      const auto matches = [marker = plain_name(spelling)](const std::string& name) {
        return marker.ends_with('.') ? name.starts_with(marker) : name == marker;
      };
      if ((style.programs & program_) != 0 && std::any_of(names.begin(), names.end(), matches)) return &style;
    }
  }
  return nullptr;
}

std::optional<std::string> Invocation::implied_architecture() const {
  if (peek("train-manifest")) return std::nullopt;  // beside that, another peer's flag is likelier a slip
  for (const Peer& peer : all_peers()) {
    if (style_of(peer) != nullptr) return peer.architecture;
  }
  return std::nullopt;
}

const PeerFlag* Invocation::peer_flag(const std::string& spelling, bool is_ours, bool in_file) const {
  // A file's key stands for a flag of either form, but --seed 1 is not seed=1.
  const auto matches = [&](std::string_view known) {
    return plain_name(known) == plain_name(spelling) &&
           (in_file || known.starts_with('-') == spelling.starts_with('-'));
  };
  for (const Peer* peer : peers_) {
    if (is_ours && style_of(*peer) == nullptr) continue;
    for (const PeerFlag& flag : peer->flags) {
      const std::vector<std::string_view> known = split(flag.spellings, ' ');
      if ((flag.programs & program_) != 0 && std::any_of(known.begin(), known.end(), matches)) return &flag;
    }
  }
  return nullptr;
}

void Invocation::refuse_unknown(const Argument& argument, OptionList& options) const {
  const bool is_keyed = argument.name().find('.') != std::string::npos;
  const std::string word = is_keyed ? argument.spelling : "--" + argument.name();
  std::vector<std::string> known{kOverwrite};
  for (const Option& option : options) known.push_back("--" + option.name());
  for (const Peer* peer : peers_) {
    for (const PeerFlag& flag : peer->flags) {
      if ((flag.programs & program_) == 0) continue;
      for (const std::string_view spelling : split(flag.spellings, ' ')) known.emplace_back(spelling);
    }
  }
  const std::string suggestion = nearest_spelling(word, known);
  const std::string hint =
      is_keyed && !argument.file.empty() && suggestion.empty() ? "; recipes have no sections but simulate" : "";
  fail<UsageError>("{}unknown option {}{}{}", argument.where(), word, hint,
                   suggestion.empty() ? "" : "; did you mean " + suggestion + '?');
}

// Takes the peers' flags out of the command line, and leaves the rest in own_words_.
void Invocation::read_words(OptionList& options, std::vector<Step>& steps) {
  const std::vector<std::string>& words = command_line_.words();
  const auto is_key = [&](const std::string& word) {
    return hydra_file(word) || (key_of(word) != word && peer_flag(key_of(word), false, false) != nullptr);
  };
  const bool has_files = options.contains("config");
  std::vector<std::string> operands;
  size_t next = 0;
  while (next < words.size() && words[next] != "--") {
    const size_t first = next++;
    const std::string& word = words[first];
    if (has_files && hydra_file(word)) continue;
    if (!is_dashed(word) && !is_key(word)) {
      operands.push_back(word);
      continue;
    }
    Argument argument{.spelling = key_of(word)};
    const Option* ours = own_option(options, argument.spelling);
    const PeerFlag* flag = peer_flag(argument.spelling, ours != nullptr, false);
    const bool names_file = has_files && std::count(kConfigFlags.begin(), kConfigFlags.end(), argument.spelling) > 0;
    if (ours == nullptr && flag == nullptr && !names_file) {
      if (word.starts_with("--") && word != "--help" && word != "--version" && argument.spelling != kOverwrite)
        refuse_unknown(argument, options);
      own_words_.push_back(word);
      continue;
    }
    const Takes takes = flag != nullptr ? flag->takes : ours != nullptr ? arity_of(*ours) : Takes::value;
    const auto value_follows = [&] { return next < words.size() && !is_dashed(words[next]); };
    if (argument.spelling != word) {
      argument.values = {word.substr(argument.spelling.size() + 1)};
    } else if (takes == Takes::nothing) {
      argument.values = {"true"};
    } else if (value_follows() || (flag == nullptr && next < words.size())) {
      argument.values = {words[next++]};
    } else if (takes != Takes::optional_value) {
      fail<UsageError>("{} needs a value", word);
    }
    while (takes == Takes::values && is_dashed(word) && value_follows() && !is_key(words[next]))
      argument.values.push_back(words[next++]);
    if (flag == nullptr && ours != nullptr)
      own_words_.insert(own_words_.end(), words.begin() + static_cast<ptrdiff_t>(first),
                        words.begin() + static_cast<ptrdiff_t>(next));
    if (!names_file) steps.push_back({std::move(argument), flag});
  }

  std::error_code absent;
  for (const Peer* peer : peers_) {
    for (const PeerFlag& flag : peer->flags) {
      if (flag.takes == Takes::operands && (flag.programs & program_) != 0 &&
          operands.size() == split(flag.spellings, ' ').size() &&
          (program_ == kTrain ||
           ((style_of(*peer) != nullptr || std::filesystem::is_directory(operands[0], absent)) && !peek("model-path"))))
        steps.push_back({{.spelling = flag.spellings, .values = std::exchange(operands, {})}, &flag});
    }
  }
  for (const std::string& operand : operands) {
    const std::string key = key_of(operand);
    if (key != operand && key.find('/') == std::string::npos && !std::filesystem::exists(operand, absent))
      refuse_unknown({.spelling = key}, options);
  }
  // First, so that an option that takes a list cannot swallow them.
  own_words_.insert(own_words_.begin(), operands.begin(), operands.end());
  own_words_.insert(own_words_.end(), words.begin() + static_cast<ptrdiff_t>(next), words.end());
}

void Invocation::apply(const Step& step, std::span<const Argument> command, OptionList& options) {
  const Argument& argument = step.argument;
  if (step.flag != nullptr) {
    Use use(argument, command, options, consequences_);
    if (!is_unset(argument)) step.flag->rule.apply(use);
    return;
  }
  if (argument.file.empty()) return;  // parse() sets it
  Option* option = find_option(options, argument.name());
  if (option == nullptr) refuse_unknown(argument, options);
  if (option->is_command_line_only()) {
    if (std::count(own_words_.begin(), own_words_.end(), "--" + option->name()) == 0) {
      consequences_.notices.push_back(fmt::format("{}{} is ignored: it counts only as --{} on the command line",
                                                  argument.where(), argument.name(), option->name()));
    }
    return;
  }
  try {
    if (argument.values.empty() && option->kind() != Option::Kind::list)
      fail<UsageError>("{} has no value", argument.name());
    set_option(*option, argument.values);
  } catch (const UsageError& error) {
    fail<UsageError>("{}{}", argument.where(), error.what());
  }
}

void Invocation::translate(OptionList& options, const std::string& architecture) {
  for (const Peer& peer : all_peers()) {
    if (architecture.empty() || peer.architecture == architecture) peers_.push_back(&peer);
  }
  std::stable_partition(peers_.begin(), peers_.end(), [&](const Peer* peer) { return style_of(*peer) != nullptr; });
  if (const Style* style = peers_.empty() ? nullptr : style_of(*peers_.front()))
    consequences_.defaults = style->defaults;

  std::vector<Step> steps;
  steps.reserve(from_files_.size());
  for (const Argument& argument : from_files_)
    steps.push_back({argument, peer_flag(argument.spelling, find_option(options, argument.name()) != nullptr, true)});
  read_words(options, steps);
  std::vector<Argument> command(steps.size());
  std::transform(steps.begin(), steps.end(), command.begin(), [](const Step& step) { return step.argument; });

  for (auto step = steps.begin(); step != steps.end(); ++step) {
    // A value that is overridden must not be refused, nor remarked on.
    const auto repeats_it = [&](const Step& later) { return later.argument.name() == step->argument.name(); };
    if (step->flag != nullptr && std::any_of(step + 1, steps.end(), repeats_it)) continue;
    const Settings before = options.given_settings();
    apply(*step, command, options);
    if (!step->argument.file.empty()) continue;
    for (const auto& setting : options.given_settings()) {
      if (std::count(before.begin(), before.end(), setting) == 0) typed_.push_back(setting.first);
    }
  }
}

void Invocation::note_defaults(const OptionList& options) {
  const Style* style = peers_.empty() ? nullptr : style_of(*peers_.front());
  if (style == nullptr) return;
  const Settings given = options.given_settings();
  std::string taken;
  for (const auto& setting : style->defaults) {
    if (!given.contains(setting.first)) taken += fmt::format(" --{}={}", setting.first, defaults().at(setting.first));
  }
  if (taken.empty()) return;
  consequences_.notices.insert(
      consequences_.notices.begin(),
      fmt::format("this is a command of {}, so its defaults apply:{}", peers_.front()->name, taken));
}

bool Invocation::parse(OptionList& options, const std::string& description, Operands* operands,
                       const std::function<void()>& settle) {
  std::string peers_help;
  for (const Peer* peer : peers_) peers_help += peer_help(*peer, program_);
  if (!command_line_.with_words(own_words_).parse(options, description, operands, peers_help, settle)) return false;
  note_defaults(options);
  if (operands != nullptr)
    operands->words.insert(operands->words.end(), consequences_.operands.begin(), consequences_.operands.end());
  return true;
}

void Invocation::adjust() const {
  for (const auto& adjustment : consequences_.adjustments) adjustment();
  for (const auto& check : consequences_.checks) check();
}

bool Invocation::read(OptionList& options, const std::string& description, Operands* operands) {
  translate(options);
  if (!parse(options, description, operands)) return false;
  for (const auto& [name, value] : defaults()) {
    if (!options.at(name).given()) options.at(name).set(value);
  }
  adjust();
  return true;
}

void Invocation::print_notices() const {
  for (const std::string& notice : consequences_.notices) note("note: " + notice);
}

bool Invocation::typed(const std::string& name) const {
  return command_line_.peek(name) || std::count(typed_.begin(), typed_.end(), name) > 0;
}

}  // namespace ds::cli
