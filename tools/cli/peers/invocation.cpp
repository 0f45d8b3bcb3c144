#include "tools/cli/peers/invocation.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <utility>

#include "common/strings.h"
#include "tools/cli/console.h"

namespace ds::cli {
namespace {

// How Python's configurations say that an option is not in use.
bool is_unset(const Argument& argument) {
  const std::string text = argument.text();
  const bool is_keyed = !argument.spelling.starts_with('-');
  return text.empty() || (is_keyed && (text == "null" || text == "''")) ||
         (is_keyed && text == "None" && argument.name() != "feat-extractor");
}

bool has_name(std::span<const Argument> arguments, const std::string& name) {
  return std::any_of(arguments.begin(), arguments.end(), [&](const Argument& each) { return each.name() == name; });
}

std::vector<Argument> joined(std::vector<Argument> first, const std::vector<Argument>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Also adds the rule of each form.
void add_forms(const Peer& peer, Program program, Syntax& syntax, std::vector<const Rule*>& rules) {
  for (const PeerFlag& flag : peer.flags) {
    if ((flag.programs & program) == 0) continue;
    for (const std::string_view spelling : split(flag.spellings, ' '))
      syntax.push_back({std::string(spelling), flag.takes});
    rules.resize(syntax.size(), &flag.rule);
  }
}

}  // namespace

Invocation::Invocation(const CommandLine& command_line, Program program, std::vector<Argument> from_files)
    : command_line_(command_line), program_(program), from_files_(std::move(from_files)) {
  // What a dashed flag takes depends on the style, so only the keys can be known before that is.
  Syntax keys;
  std::vector<const Rule*> rules;
  for (const Peer& peer : all_peers()) add_forms(peer, program, keys, rules);
  std::erase_if(keys, [](const Form& form) { return form.spelling.starts_with('-'); });
  skimmed_ = joined(from_files_, command_line_.split(keys));
}

std::optional<std::string> Invocation::peek(const std::string& name) const {
  std::optional<std::string> value;
  for (const Argument& argument : joined(from_files_, command_line_.split({{"--" + name}}))) {
    if (argument.name() == name) value = argument.text();
  }
  return value;
}

const Style* Invocation::style_of(const Peer& peer) const {
  for (const Style& style : peer.styles) {
    for (const std::string_view spelling : split(style.markers, ' ')) {
      const auto matches = [marker = plain_name(spelling)](const Argument& argument) {
        return marker.ends_with('.') ? argument.name().starts_with(marker) : argument.name() == marker;
      };
      if ((style.programs & program_) != 0 && std::any_of(skimmed_.begin(), skimmed_.end(), matches)) return &style;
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

const Rule* Invocation::rule_of(const Argument& argument) const {
  for (size_t i = 0; i < syntax_.size(); ++i) {
    // A file's key stands for a flag of either form, but --seed 1 is not seed=1.
    if (argument.file.empty() ? syntax_[i].matches(argument.spelling)
                              : plain_name(syntax_[i].spelling) == argument.name())
      return rules_[i];
  }
  return nullptr;
}

void Invocation::translate_operands(std::span<const Argument> command, OptionList& options) {
  OptionList none;
  Operands operands;
  set_options(own_, none, &operands);
  const std::vector<std::string>& words = operands.words;
  std::error_code absent;
  for (const Peer* peer : peers_) {
    for (const PeerOperands& form : peer->operands) {
      if ((form.programs & program_) == 0 || words.size() != split(form.names, ' ').size()) continue;
      // dsengine-diarize has operands of its own.
      const bool is_likely = style_of(*peer) != nullptr || std::filesystem::is_directory(words[0], absent);
      if (program_ != kTrain && (!is_likely || peek("model-path"))) continue;
      const Argument argument{.spelling = form.names, .values = words};
      Use use(argument, command, options, consequences_);
      form.rule.apply(use);
      std::erase_if(own_, [](const Argument& each) { return each.spelling.empty(); });
      return;
    }
  }
  for (const std::string& word : words) {
    const std::string key = word.substr(0, word.find('='));
    if (key != word && key.find('/') == std::string::npos && !std::filesystem::exists(word, absent))
      refuse_unknown({.spelling = key}, syntax_);
  }
}

void Invocation::set_from_file(const Argument& argument, OptionList& options) {
  Option* option = find_option(options, argument.name());
  if (option == nullptr) refuse_unknown(argument, syntax_);
  if (option->is_command_line_only()) {
    if (!has_name(own_, argument.name())) {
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
  const auto others =
      std::stable_partition(peers_.begin(), peers_.end(), [&](const Peer* peer) { return style_of(*peer) != nullptr; });
  if (others != peers_.begin()) {
    style_ = style_of(*peers_.front());
    consequences_.defaults = style_->defaults;
  }
  // A name that is both ours and a peer's has the peer's meaning only in a command of its style.
  std::for_each(peers_.begin(), others, [&](const Peer* peer) { add_forms(*peer, program_, syntax_, rules_); });
  for (const Form& form : command_line_.syntax_of(options)) syntax_.push_back(form);
  rules_.resize(syntax_.size());
  std::for_each(others, peers_.end(), [&](const Peer* peer) { add_forms(*peer, program_, syntax_, rules_); });

  const std::vector<Argument> typed = command_line_.split(syntax_);
  require_known(typed, syntax_);
  std::copy_if(typed.begin(), typed.end(), std::back_inserter(own_),
               [&](const Argument& each) { return rule_of(each) == nullptr; });
  std::vector<Argument> command = joined(from_files_, typed);
  std::erase_if(command, [](const Argument& each) { return each.spelling.empty() && each.file.empty(); });
  for (size_t i = 0; i < command.size(); ++i) {
    const Rule* rule = rule_of(command[i]);
    if (rule == nullptr && i < from_files_.size()) set_from_file(command[i], options);
    // A value that is overridden must not be refused, nor remarked on.
    if (rule == nullptr || is_unset(command[i]) || has_name(std::span(command).subspan(i + 1), command[i].name()))
      continue;
    Use use(command[i], command, options, consequences_);
    rule->apply(use);
  }
  translate_operands(command, options);
}

void Invocation::note_defaults(const OptionList& options) {
  if (style_ == nullptr) return;
  const Settings given = options.given_settings();
  std::string taken;
  for (const auto& setting : style_->defaults) {
    if (!given.contains(setting.first)) taken += fmt::format(" --{}={}", setting.first, defaults().at(setting.first));
  }
  if (taken.empty()) return;
  consequences_.notices.insert(
      consequences_.notices.begin(),
      fmt::format("this is a command of {}, so its defaults apply:{}", peers_.front()->name, taken));
}

bool Invocation::parse(OptionList& options, const std::string& description, Operands* operands,
                       const std::function<void()>& settle) {
  set_options(own_, options, operands);
  if (settle && command_line_.asks_for_help()) settle();
  std::string peers_help;
  for (const Peer* peer : peers_) peers_help += peer_help(*peer, program_);
  if (command_line_.answer(options, description, operands, peers_help)) return false;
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
  return has_name(own_, name) || std::count(consequences_.typed.begin(), consequences_.typed.end(), name) > 0;
}

}  // namespace ds::cli
