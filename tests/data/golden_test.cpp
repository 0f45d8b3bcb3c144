#include <nlohmann/json.hpp>

#include "data/features/feature_extractor.h"
#include "engine/io/safetensors.h"
#include "tests/data/helpers.h"

namespace ds::data {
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
    for (const int16_t sample : tensors.read<int16_t>(item.at("input"))) samples.push_back(sample / 32768.0F);
    const std::vector<float> features = FeatureExtractor(options_of(item))(samples);
    EXPECT_LE(max_difference(features, tensors.read(item.at("tensor"))), tolerance) << item.at("tensor");
  }
}

}  // namespace
}  // namespace ds::data
