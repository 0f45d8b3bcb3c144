// What --cpwer adds to the table, the JSON and the page.
#pragma once

#include <string>
#include <vector>

#include "tools/eval/json.h"
#include "tools/eval/turn_chart.h"

namespace ds::cli {

struct PairedRecording {
  std::string id;
  bool has_times = false;  // on both sides
  ErrorCounts errors;
  std::vector<LanePair> lanes;
};

// "cpWER 12.50%", or "cpCER" if speakers were paired by their characters.
std::string cpwer_headline(const ErrorCounts& errors, const Analysis& analysis);
std::string cpwer_table(const std::vector<PairedRecording>& recordings, const Analysis& analysis);
Json cpwer_as_json(const std::vector<PairedRecording>& recordings, const ErrorCounts& errors, const Analysis& analysis);
std::vector<TurnChart> cpwer_charts(const std::vector<PairedRecording>& recordings, const Analysis& analysis);

}  // namespace ds::cli
