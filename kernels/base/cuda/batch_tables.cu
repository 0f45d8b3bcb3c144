#include <array>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels/base/cuda/batch_tables.h"
#include "kernels/base/cuda/launch.cuh"

namespace ds::kernels::cuda {
namespace {

// It travels among a kernel's arguments.
struct LayerName {
  std::array<char, 248> letters;
  size_t size;
};

__global__ void derive_mask_keys(int32_t count, int32_t heads, LayerName name, const RandomKey* __restrict__ sequences,
                                 uint64_t* keys) {
  for (const int64_t s : grid_stride(count)) {
    const RandomKey layer = sequences[s] / std::string_view(name.letters.data(), name.size);
    if (heads == 0) keys[s] = layer.bits();
    for (int32_t head = 0; head < heads; ++head) keys[s * heads + head] = (layer / head).bits();
  }
}

}  // namespace

Table row_places(CudaStream& stream, const Layout& layout) {
  return stream.derived_table("row places", std::as_bytes(layout.lengths()), [&] {
    std::vector<RowPlace> places;
    places.reserve(layout.total());
    for (int32_t s = 0; s < layout.count(); ++s) {
      for (int32_t t = 0; t < layout.length(s); ++t) places.push_back({s, t});
    }
    return stream.upload_array<RowPlace>(places);
  });
}

Table mask_key_table(CudaStream& stream, const MaskKeys& keys, int32_t heads) {
  LayerName name{.size = keys.layer_name.size()};
  if (name.size > name.letters.size())
    throw std::length_error("dropout: this name is too long: " + std::string(keys.layer_name));
  keys.layer_name.copy(name.letters.data(), name.size);
  const std::string kind = "mask keys " + std::to_string(heads) + " " + std::string(keys.layer_name);
  return stream.derived_table(kind, std::as_bytes(keys.sequences), [&] {
    const int64_t count = std::ssize(keys.sequences);
    const Table sequences = stream.table(keys.sequences);
    Buffer derived = stream.allocate_array<uint64_t>(count * std::max(heads, 1));
    launch(stream, derive_mask_keys, {.blocks = dim3(ceil_div(count, kWarp)), .threads = kWarp}, count, heads, name,
           sequences.as<RandomKey>(), derived.as<uint64_t>());
    return derived;
  });
}

}  // namespace ds::kernels::cuda
