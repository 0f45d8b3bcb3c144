// The promises cover the segmenter, which is its network's forward().
#include "engine/model/clustering_network.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/device/specimens.h"

namespace ds::test::embedder_test {
namespace {

Floats embedded(Stream& stream, const Sequences& filterbanks) {
  const auto model = first_specimen("clustering").make_model(stream);
  Context ctx = model->context(stream, Mode::inference);
  return as_clustering(model->network())->embed(ctx, filterbanks.on(stream)).value().to_host(stream);
}

TEST_P(OnEachDevice, P4AnEmbeddingIsTheCpusAndIgnoresBatchMates) {
  // The last has two stretches of context.
  const Sequences pieces = random_sequences(RandomKey(3), {10, 33, 205}, ClusteringNetwork::kVoiceBands, -9, 9);
  const Floats together = embedded(stream(), pieces);
  ASSERT_EQ(together.size(), 3 * 5);
  EXPECT_NE(together[0], together[5]);
  const auto cpu = kernels::open_stream(Device::cpu(), {.threads = 3});
  for (int32_t i = 0; i < 3; ++i)
    EXPECT_TRUE(same_result(device(), std::span(together).subspan(size_t{5} * i, 5), embedded(*cpu, pieces.only(i))));
}

}  // namespace
}  // namespace ds::test::embedder_test
