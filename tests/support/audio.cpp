#include "tests/support/audio.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "common/random.h"

namespace ds::test {
namespace {

std::string little_endian(uint64_t value, int width) {
  std::string bytes;
  for (int i = 0; i < width; ++i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

std::string chunk(std::string name, const std::string& body) {
  return name.append(little_endian(body.size(), 4)).append(body).append(body.size() % 2, '\0');
}

}  // namespace

std::vector<float> tone(double hertz, int64_t samples, int sample_rate, double amplitude) {
  std::vector<float> clip(samples);
  const double step = 2 * std::numbers::pi * hertz / sample_rate;
  for (int64_t i = 0; i < samples; ++i)
    clip[i] = static_cast<float>(amplitude * std::sin(step * static_cast<double>(i)));
  return clip;
}

std::vector<float> hiss(int64_t samples, uint64_t seed) {
  Random random(RandomKey(seed) / "hiss");
  std::vector<float> clip(samples);
  for (float& sample : clip) sample = static_cast<float>(random.below(16384) - 8192) / 32768;
  return clip;
}

std::string wav_bytes(std::span<const float> samples, const WavFormat& format) {
  const int width = format.bits / 8;
  const int block = width * format.channels;
  std::string header = little_endian(format.extensible ? 0xFFFE : format.tag, 2) + little_endian(format.channels, 2) +
                       little_endian(format.sample_rate, 4) + little_endian(format.sample_rate * block, 4) +
                       little_endian(block, 2) + little_endian(format.bits, 2);
  if (format.extensible) {
    header += little_endian(22, 2) + little_endian(format.bits, 2) + little_endian(0, 4) +
              little_endian(format.tag, 4) + little_endian(0xAA00008000100000, 8) + little_endian(0x719B3800, 4);
  }
  std::string data;
  for (const float sample : samples) {
    data += format.tag == 3 ? little_endian(std::bit_cast<uint32_t>(sample), 4)
                            : little_endian(std::llround(std::ldexp(sample, format.bits - 1)), width);
  }
  std::string body = "WAVE";
  body += chunk("fmt ", header);
  if (format.list_chunk) body += chunk("LIST", std::string("INFO").append(chunk("INAM", "a title")));
  body += chunk("data", data);
  return chunk("RIFF", body);
}

}  // namespace ds::test
