#include "tools/cli/peers/peer.h"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "common/strings.h"
#include "tools/cli/command_line.h"

namespace ds::cli {
namespace {

std::vector<std::string_view> spellings_of(const PeerFlag& flag) {
  return flag.takes == Takes::operands ? std::vector<std::string_view>{flag.spellings} : split(flag.spellings, ' ');
}

std::string program_names(unsigned programs) {
  constexpr std::array<std::pair<Program, std::string_view>, 5> kNames = {
      {{kTrain, "train"}, {kEval, "eval"}, {kTranscribe, "transcribe"}, {kDiarize, "diarize"}, {kServe, "serve"}}};
  std::vector<std::string_view> names;
  for (const auto& [program, name] : kNames) {
    if ((programs & program) != 0) names.push_back(name);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string as_options(const Settings& settings) {
  std::vector<std::string> words;
  for (const auto& [name, value] : settings) {
    const bool is_switch = value == "true" || value == "false";
    words.push_back(is_switch ? (value == "true" ? "--" : "--no-") + name : fmt::format("--{} {}", name, value));
  }
  return fmt::format("{}", fmt::join(words, " "));
}

}  // namespace

std::span<const Peer> all_peers() {
  static const std::array peers = {deepspeech_pytorch(), end2end_asr_pytorch(), espnet(), eend_pytorch()};
  return peers;
}

std::string peer_help(const Peer& peer, Program program) {
  std::string rows;
  for (const PeerFlag& flag : peer.flags) {
    if ((flag.programs & program) == 0) continue;
    std::string meaning = flag.rule.meaning;
    std::erase(meaning, '`');
    rows += help_row(fmt::format("{}", fmt::join(spellings_of(flag), ", ")), meaning);
  }
  return rows.empty() ? "" : fmt::format("\nAlso taken, from {}:\n{}", peer.name, rows);
}

std::string peer_markdown(const Peer& peer) {
  std::string text = fmt::format("| {} | Programs | In dsengine |\n|---|---|---|\n", peer.name);
  for (const PeerFlag& flag : peer.flags) {
    text += fmt::format("| `{}` | {} | {} |\n", fmt::join(spellings_of(flag), "`, `"), program_names(flag.programs),
                        flag.rule.meaning);
  }
  text += "\n| A command with any of | Programs | Has these defaults |\n|---|---|---|\n";
  for (const Style& style : peer.styles) {
    if (style.defaults.empty()) continue;
    text += fmt::format("| `{}` | {} | `{}` |\n", fmt::join(split(style.markers, ' '), "`, `"),
                        program_names(style.programs), as_options(style.defaults));
  }
  return text;
}

}  // namespace ds::cli
