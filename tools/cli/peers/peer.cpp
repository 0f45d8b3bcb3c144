#include "tools/cli/peers/peer.h"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "common/strings.h"
#include "tools/cli/command_line.h"

namespace ds::cli {
namespace {

// A row of a peer's table.
struct TableRow {
  unsigned programs;
  std::vector<std::string_view> spellings;
  std::string meaning;
};

std::vector<TableRow> table_of(const Peer& peer) {
  std::vector<TableRow> rows;
  rows.reserve(peer.operands.size() + peer.flags.size());
  for (const PeerOperands& words : peer.operands) rows.push_back({words.programs, {words.names}, words.rule.meaning});
  for (const PeerFlag& flag : peer.flags)
    rows.push_back({flag.programs, split(flag.spellings, ' '), flag.rule.meaning});
  return rows;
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
  for (TableRow& row : table_of(peer)) {
    std::erase(row.meaning, '`');
    if ((row.programs & program) != 0) rows += help_row(fmt::format("{}", fmt::join(row.spellings, ", ")), row.meaning);
  }
  return rows.empty() ? "" : fmt::format("\nAlso taken, from {}:\n{}", peer.name, rows);
}

std::string peer_markdown(const Peer& peer) {
  std::string text = fmt::format("| {} | Programs | In dsengine |\n|---|---|---|\n", peer.name);
  for (const TableRow& row : table_of(peer))
    text +=
        fmt::format("| `{}` | {} | {} |\n", fmt::join(row.spellings, "`, `"), program_names(row.programs), row.meaning);
  text += "\n| A command with any of | Programs | Has these defaults |\n|---|---|---|\n";
  for (const Style& style : peer.styles) {
    if (style.defaults.empty()) continue;
    text += fmt::format("| `{}` | {} | `{}` |\n", fmt::join(split(style.markers, ' '), "`, `"),
                        program_names(style.programs), as_options(style.defaults));
  }
  return text;
}

}  // namespace ds::cli
