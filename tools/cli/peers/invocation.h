#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tools/cli/argument.h"
#include "tools/cli/command_line.h"
#include "tools/cli/peers/peer.h"
#include "tools/cli/peers/use.h"

namespace ds::cli {

// All that a program was asked: its configuration files, then its command line, in our words or in a peer's.
class Invocation {
 public:
  // The command line must outlive it.
  Invocation(const CommandLine& command_line, Program program, std::vector<Argument> from_files = {});

  // The last value of one of our options, for those that decide which others exist.
  std::optional<std::string> peek(const std::string& name) const;
  // The architecture of the peer that it was written for, if that shows.
  std::optional<std::string> implied_architecture() const;

  // Sets the options from the files and from the peers' flags; with an architecture, only from its own peer's.
  void translate(OptionList& options, const std::string& architecture = "");
  // After that: whether it was written for a peer, and the defaults that the peer's flags bring.
  bool is_a_peers() const { return style_ != nullptr; }
  const Settings& defaults() const { return consequences_.defaults; }
  // Then sets them from the rest of the command line. Returns false if it printed the help or the version instead.
  // The help shows the options as they are once `settle` has run.
  bool parse(OptionList& options, const std::string& description, Operands* operands = nullptr,
             const std::function<void()>& settle = nullptr);
  // Makes the changes that depend on other options' final values.
  void adjust() const;
  // All three steps, for a program whose options need no defaults between them. The peer's defaults count as given.
  bool read(OptionList& options, const std::string& description, Operands* operands = nullptr);

  // Whether the command line, and not a file, set the option.
  bool typed(const std::string& name) const;
  // A line for each of the peer's flags that has another meaning here, or none.
  void print_notices() const;

 private:
  const Style* style_of(const Peer& peer) const;
  const Rule* rule_of(const Argument& argument) const;
  void translate_operands(std::span<const Argument> command, OptionList& options);
  void set_from_file(const Argument& argument, OptionList& options);
  void note_defaults(const OptionList& options);

  const CommandLine& command_line_;
  Program program_;
  std::vector<Argument> from_files_;
  std::vector<Argument> skimmed_;   // all that it has, but with no values after the dashed flags
  std::vector<const Peer*> peers_;  // those in whose style it is written come first
  const Style* style_ = nullptr;    // the first peer's
  Syntax syntax_;
  std::vector<const Rule*> rules_;  // for each form; null for one of ours
  std::vector<Argument> own_;       // what translate() leaves of the command line
  Consequences consequences_;
};

}  // namespace ds::cli
