// Runs searches on made-up scores.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/decode/search.h"

namespace ds::test {

struct OnCpu {
  Var matrix(std::span<const float> values, int32_t classes, LayoutPtr layout = nullptr) const {
    return Var(Tensor::from_host(*stream, {std::ssize(values) / classes, classes}, values), std::move(layout));
  }

  // The CTC log-probabilities also stand in for the encoder's frames.
  std::vector<NBest> run(const Search& search, const Layout& layout, std::span<const float> log_probs, int32_t classes,
                         const SearchRequest& request = {}) {
    const Var frames = matrix(log_probs, classes, std::make_shared<Layout>(layout));
    SearchInput input(ctx, frames, frames);
    return search.run(ctx, input, request);
  }

  std::unique_ptr<Stream> stream = kernels::open_stream(Device::cpu(), {});
  Context ctx{*stream, Mode::inference};
};

}  // namespace ds::test
