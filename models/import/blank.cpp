#include "models/import/blank.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/random.h"

namespace ds {

void move_blank(data::LabelSpec& spec, int id) {
  std::swap(spec.symbols.at(spec.roles.blank), spec.symbols.at(id));
  if (auto stand_in = spec.stand_ins.extract(id)) spec.stand_ins[spec.roles.blank] = std::move(stand_in.mapped());
  spec.roles.blank = id;
}

std::optional<int> rival_that_is_blank(const Model& model, Stream& stream, std::span<const int> rivals) {
  // Training pushes a label that is in no target many powers of ten below the blank. Untrained rows stay within this.
  constexpr double kClearRatio = 1000;
  constexpr int kOutputFrames = 50, kMostInputFrames = 1 << 20;
  if (rivals.empty()) return std::nullopt;

  int frames = kOutputFrames;
  while (model.network().output_frames(frames) < kOutputFrames && frames < kMostInputFrames) frames += frames / 4;
  data::Batch noise{.frames = {frames}, .features = std::vector<float>(int64_t{frames} * model.features().width())};
  Random random(RandomKey(0) / "blank");
  for (float& value : noise.features) value = static_cast<float>(random.uniform() - 0.5);
  Context ctx = model.context(stream, Mode::inference);
  const std::vector<float> log_probs = model.forward(ctx, noise, nullptr).ctc_log_probs.value().to_host(stream);

  const auto mass_of = [&](int id) {
    double mass = 0;
    for (size_t at = id; at < log_probs.size(); at += model.labels().size()) mass += std::exp(double{log_probs[at]});
    return mass;
  };
  const int best =
      *std::max_element(rivals.begin(), rivals.end(), [&](int a, int b) { return mass_of(a) < mass_of(b); });
  return mass_of(best) > kClearRatio * mass_of(model.labels().blank()) ? std::optional(best) : std::nullopt;
}

}  // namespace ds
