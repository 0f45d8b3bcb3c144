#include <nlohmann/json.hpp>

#include "common/strings.h"
#include "data/batching/plan.h"
#include "data/features/feature_extractor.h"
#include "engine/io/safetensors.h"
#include "tests/data/helpers.h"
#include "tests/support/stored.h"

namespace ds::data::golden_test {
namespace {

FeatureOptions options_of(const nlohmann::json& item) {
  FeatureOptions options;
  OptionList list;
  options.describe(list);
  list.apply({{"sample-rate", item.at("sample_rate").dump()},
              {"window-size", item.at("window_size").dump()},
              {"window-stride", item.at("window_stride").dump()},
              {"window", item.at("window").get<std::string>()},
              {"window-symmetry", item.at("symmetric").get<bool>() ? "symmetric" : "periodic"},
              {"edge-padding", item.at("pad").get<std::string>()},
              {"normalize", item.at("normalised").get<bool>() ? "utterance" : "none"}});
  return options;
}

TEST(Golden, P7SpectrogramsAreThoseOfDeepspeechPytorch) {
  const auto description = nlohmann::json::parse(test::read_file(test::fixture("golden/spectrogram.json")));
  const SafetensorsFile tensors(test::fixture("golden/spectrogram.safetensors"));
  const auto tolerance = description.at("tolerance").at("max_abs").get<double>();
  ASSERT_EQ(description.at("cases").size(), 14);
  for (const nlohmann::json& item : description.at("cases")) {
    std::vector<float> samples;
    for (const int16_t sample : test::integers_in<int16_t>(tensors, item.at("input")))
      samples.push_back(sample / 32768.0F);
    const std::vector<float> features = FeatureExtractor(options_of(item))(samples);
    EXPECT_LE(max_difference(features, tensors.read(item.at("tensor"))), tolerance) << item.at("tensor");
  }
}

TEST(Golden, BatchesAreThoseOfEspnet) {
  const auto description = nlohmann::json::parse(test::read_file(test::fixture("golden/hybrid_batching.json")));
  ItemSizes sizes{.feature_width = 83, .classes = 30};
  for (const nlohmann::json& lengths : description.at("utts")) {
    sizes.frames.push_back(lengths[0].get<int>());
    sizes.labels.push_back(lengths[1].get<int>());
    sizes.seconds.push_back(sizes.frames.back() / 100.0);
  }
  ASSERT_EQ(description.at("cases").size(), 4);
  for (const nlohmann::json& item : description.at("cases")) {
    const nlohmann::json& settings = item.at("settings");
    const BatchOptions options{.batch_size = settings.value("batch_size", 1),
                               .sorta_grad = settings.value("shortest_first", false),
                               .maxlen_in = settings.value("max_length_in", 0),
                               .maxlen_out = settings.value("max_length_out", 0),
                               .batch_bins = settings.value("batch_bins", 0),
                               .batch_frames_in = settings.value("batch_frames_in", 0),
                               .batch_frames_out = settings.value("batch_frames_out", 0)};
    Plan expected;
    for (const std::string& ids : item.at("batches").get<std::vector<std::string>>()) {
      expected.emplace_back();
      for (const std::string_view id : split(ids, ' ')) expected.back().push_back(std::stoi(std::string(id.substr(1))));
    }
    if (!options.sorta_grad) std::reverse(expected.begin(), expected.end());
    EXPECT_EQ(plan_by_length(sizes, options), expected) << settings;
  }
}

}  // namespace
}  // namespace ds::data::golden_test
