// The command lines of the systems that dsengine replaces. One table for each drives the parser, --help and the docs.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "common/options.h"
#include "tools/cli/syntax.h"

namespace ds::cli {

class Use;

// Bits, so that a flag can name several.
enum Program : unsigned { kTrain = 1, kEval = 2, kTranscribe = 4, kDiarize = 8, kServe = 16 };

struct Rule {
  std::string meaning;  // for the table
  std::function<void(Use&)> apply;
};

// A name that is also an option of ours keeps our meaning, unless the command is in one of the peer's styles.
struct PeerFlag {
  unsigned programs;
  std::string spellings;  // with spaces between; one without dashes is written key=value
  Takes takes;
  Rule rule;
};

// The words that follow no option, if there are as many as it has names.
struct PeerOperands {
  unsigned programs;
  std::string names;  // with spaces between
  Rule rule;
};

// A command that has one of the markers was written for the peer, and so gets the peer's defaults.
struct Style {
  unsigned programs;
  std::string markers;  // with spaces between; one that ends in a dot stands for all keys that start so
  Settings defaults;
};

struct Peer {
  std::string name, architecture;
  std::vector<Style> styles;  // the first that matches counts
  std::vector<PeerOperands> operands;
  std::vector<PeerFlag> flags;
};

Peer deepspeech_pytorch();
Peer end2end_asr_pytorch();
Peer espnet();
Peer eend_pytorch();

std::span<const Peer> all_peers();

// The part of a program's --help about one peer; empty if it takes none of its flags.
std::string peer_help(const Peer& peer, Program program);

}  // namespace ds::cli
