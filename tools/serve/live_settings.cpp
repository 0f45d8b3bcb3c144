#include "tools/serve/live_settings.h"

#include "common/base64.h"
#include "data/audio/limits.h"
#include "tools/serve/http/refusal.h"

namespace ds::serve {
namespace {

// Null if it is missing, or its parent is.
const Json* member(const Json* parent, const char* name) {
  return parent != nullptr && parent->contains(name) ? &parent->at(name) : nullptr;
}

template <class Number>
void read_number(const Json* parent, const char* name, double least, double most, Number& number) {
  const Json* given = member(parent, name);
  if (given == nullptr || given->is_null()) return;
  const auto value = given->get<double>();
  if (value < least || value > most) throw Refusal(400, fmt::format("{} must be from {} to {}", name, least, most));
  number = static_cast<Number>(value);
}

// G.711's two laws, as 16-bit values.
int from_mu_law(uint8_t byte) {
  const int bits = byte ^ 0xFF, size = ((((bits & 15) << 3) + 132) << (bits >> 4 & 7)) - 132;
  return bits >= 0x80 ? -size : size;
}

int from_a_law(uint8_t byte) {
  const int bits = byte ^ 0x55, exponent = bits >> 4 & 7, step = ((bits & 15) << 4) + 8;
  const int size = exponent == 0 ? step : (step + 256) << (exponent - 1);
  return bits >= 0x80 ? size : -size;
}

}  // namespace

void LiveSettings::update(const Json& session, const Offer& offer) {
  if (session.value("type", "transcription") != "transcription")
    throw Refusal(400, "this server's sessions are of the type transcription");
  const Json* input = member(member(&session, "audio"), "input");
  if (const Json* format = member(input, "format")) {
    encoding = format->value("type", "audio/pcm");
    if (encoding != "audio/pcm" && encoding != "audio/pcmu" && encoding != "audio/pcma")
      throw Refusal(400, "the format's type must be audio/pcm, audio/pcmu or audio/pcma");
    sample_rate = encoding == "audio/pcm" ? 24000 : 8000;
    read_number(format, "rate", data::kMinSampleRate, data::kMaxSampleRate, sample_rate);
  }
  for (const char* name : {"language", "prompt"}) {
    const Json* given = member(member(input, "transcription"), name);
    if (given == nullptr || !offer.takes_prompts) continue;
    prompting.erase(name);
    if (given->is_null() || given->get<std::string>().empty()) continue;
    check_prompting(name, prompting[name] = given->get<std::string>());
  }
  const Json* detection = member(input, "turn_detection");
  if (detection == nullptr) return;
  turns.reset();
  if (detection->is_null()) return;
  if (detection->value("type", "server_vad") != "server_vad")
    throw Refusal(400, "turn_detection must be server_vad or null");
  TurnRules& rules = turns.emplace();
  read_number(detection, "threshold", 0, 1, rules.threshold);
  read_number(detection, "prefix_padding_ms", 0, 5000, rules.prefix_padding_ms);
  read_number(detection, "silence_duration_ms", TurnDetector::kFrameMs, 10'000, rules.silence_duration_ms);
}

Json LiveSettings::describe(const Offer& offer) const {
  Json format = {{"type", encoding}}, transcription = {{"model", offer.model_name}}, detection;
  if (encoding == "audio/pcm") format["rate"] = sample_rate;
  for (const auto& [name, value] : prompting) transcription[name] = value;
  if (turns) {
    detection = {{"type", "server_vad"},
                 {"threshold", turns->threshold},
                 {"prefix_padding_ms", turns->prefix_padding_ms},
                 {"silence_duration_ms", turns->silence_duration_ms}};
  }
  const Json input = {{"format", format}, {"transcription", transcription}, {"turn_detection", detection}};
  return {{"type", "transcription"}, {"object", "realtime.transcription_session"}, {"audio", {{"input", input}}}};
}

std::vector<float> LiveSettings::take_samples(std::string& bytes) const {
  const size_t width = encoding == "audio/pcm" ? 2 : 1;
  const auto expand = encoding == "audio/pcmu" ? from_mu_law : from_a_law;
  std::vector<float> samples(bytes.size() / width);
  for (size_t i = 0; i < samples.size(); ++i) {
    const auto low = static_cast<uint8_t>(bytes[width * i]);
    const int value =
        width == 1 ? expand(low) : static_cast<int16_t>(low | static_cast<uint8_t>(bytes[2 * i + 1]) << 8);
    samples[i] = static_cast<float>(value) / 32768;
  }
  bytes.erase(0, width * samples.size());
  return samples;
}

std::string bytes_of_audio(std::string_view base64) try { return from_base64(base64); } catch (const Error&) {
  throw Refusal(400, "audio must be in base64");
}

}  // namespace ds::serve
