#pragma once

#include "tools/eval/der_report.h"
#include "tools/eval/options.h"

namespace ds::cli {

// The speakers as the DER maps them inside `spans`.
std::vector<LanePair> mapped_lanes(std::span<const data::Turn> reference, std::span<const data::Turn> hypothesis,
                                   std::span<const data::Interval> spans);

std::string as_page(const DerReport& scored, const EvalOptions& options);

}  // namespace ds::cli
