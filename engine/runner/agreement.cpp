#include "engine/runner/agreement.h"

#include <fmt/format.h>

#include <set>

#include "engine/runner/message.h"

namespace ds {

void require_agreement(Communicator& ranks, const Settings& settings) {
  std::vector<std::string> lines;
  for (const auto& [name, value] : settings) lines.push_back(fmt::format("{} {}", name, value));
  const auto all = from_each_rank(ranks, lines);
  for (size_t rank = 1; rank < all.size(); ++rank) {
    if (all[rank].size() != all[0].size())
      fail("rank {} and rank 0 do different jobs, or run different architectures or releases", rank);
    for (size_t i = 0; i < all[0].size(); ++i) {
      if (all[rank][i] == all[0][i]) continue;
      fail("the ranks differ: rank 0 has {:.120}, but rank {} has {:.120}. Give all the same options and data.",
           all[0][i], rank, all[rank][i]);
    }
  }
}

std::string describe_devices(Communicator& ranks) {
  constexpr int kMostNamed = 8;
  const std::vector<std::string> names = ranks.all_gather(ranks.stream().device().name());
  const std::vector<std::string> hardware = ranks.all_gather(ranks.stream().hardware());
  const std::string list =
      ranks.size() <= kMostNamed ? fmt::format("{}", fmt::join(names, ", ")) : fmt::format("{} ranks", ranks.size());
  const std::string link = ranks.size() > 1 ? fmt::format(" over {}", ranks.transport()) : "";
  return fmt::format("{} ({}){}", list, fmt::join(std::set(hardware.begin(), hardware.end()), ", "), link);
}

}  // namespace ds
