#include "tools/cli/peers/peer.h"

#include <fmt/format.h>

#include <array>

#include "common/strings.h"
#include "tools/cli/command_line.h"

namespace ds::cli {

std::span<const Peer> all_peers() {
  static const std::array peers = {deepspeech_pytorch(), end2end_asr_pytorch(), espnet(), eend_pytorch()};
  return peers;
}

std::string peer_help(const Peer& peer, Program program) {
  std::string rows;
  const auto add_row = [&](unsigned programs, const std::string& usage, std::string meaning) {
    std::erase(meaning, '`');
    if ((programs & program) != 0) rows += help_row(usage, meaning);
  };
  for (const PeerOperands& words : peer.operands) add_row(words.programs, words.names, words.rule.meaning);
  for (const PeerFlag& flag : peer.flags)
    add_row(flag.programs, fmt::format("{}", fmt::join(split(flag.spellings, ' '), ", ")), flag.rule.meaning);
  return rows.empty() ? "" : fmt::format("\nAlso taken, from {}:\n{}", peer.name, rows);
}

}  // namespace ds::cli
