#include "kernels/base/cpu/amx.h"

#include <atomic>
#include <cstdlib>
#include <string_view>

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include "common/error.h"

namespace ds::kernels::cpu {
namespace {

std::atomic<const char*> amx_obstacle = "";

#ifdef __x86_64__
bool processor_has_amx() {
  constexpr unsigned kBf16TileAndInt8 = 1U << 22 | 1U << 24 | 1U << 25;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 && (edx & kBf16TileAndInt8) == kBf16TileAndInt8;
}

// It refuses before version 5.16, and if a thread of a host program has too small a signal stack.
bool linux_grants_tiles() {
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

// Both products, of words that are whole numbers below 256 as bf16. So all sums are exact.
template <class Tiles>
auto amx_sample_sums() {
  constexpr int kWords = kAmxSide * kAmxSide;
  std::array<float, 2 * kWords> words{};
  for (uint32_t i = 0; i < words.size(); ++i) {
    const auto bf16 = [](uint32_t seed) {
      return std::bit_cast<uint32_t>(static_cast<float>(seed * 0x9E3779B1U >> 24) - 128) >> 16;
    };
    words[i] = std::bit_cast<float>(bf16(2 * i) | bf16(2 * i + 1) << 16);
  }
  Tiles tiles;
  tiles.template zero<0>();
  tiles.template zero<3>();
  tiles.template load<4>(words.data(), 2 * kAmxSide);
  tiles.template stream<7>(words.data() + kAmxSide, 2 * kAmxSide);
  tiles.template add_bf16_product<0, 4, 7>();
  tiles.template add_int8_product<3, 4, 7>();
  tiles.template store<0>(words.data(), kAmxSide);
  tiles.template store<3>(words.data() + kWords, kAmxSide);
  return std::bit_cast<std::array<uint32_t, 2 * kWords>>(words);
}
#endif

Amx first_amx_choice() {
  const char* given = std::getenv("DSENGINE_AMX");
  const std::string_view wish = given != nullptr ? given : "";
  if (wish.empty()) return can_use_amx_hardware() ? Amx::hardware : Amx::off;
  if (wish != "off" && wish != "model") fail<UsageError>("DSENGINE_AMX must be off or model, not \"{}\"", wish);
  return wish == "off" ? Amx::off : Amx::model;
}

std::atomic<Amx>& amx_choice() {
  static std::atomic<Amx> choice = first_amx_choice();
  return choice;
}

}  // namespace

bool can_use_amx_hardware() {
#ifdef __x86_64__
  static const bool can = [] {
    if (!processor_has_amx()) return false;
    if (!linux_grants_tiles()) {
      amx_obstacle = "Linux refuses its state, as it does before version 5.16";
    } else if (amx_sample_sums<AmxHardware>() != amx_sample_sums<AmxModel>()) {
      amx_obstacle = "it gave wrong sums in a test";
    }
    return why_amx_is_idle().empty();
  }();
  return can;
#else
  return false;
#endif
}

std::string_view why_amx_is_idle() { return amx_obstacle.load(); }

Amx amx_in_use() { return amx_choice().load(std::memory_order_relaxed); }

void use_amx(Amx amx) { amx_choice() = amx; }

// As Intel's manual has it, the first and the second values of the words are summed apart.
void AmxModel::add_bf16(Tile& c, const Tile& a, const Tile& b) {
  const auto first = [](uint32_t word) { return std::bit_cast<float>(word << 16); };
  const auto second = [](uint32_t word) { return std::bit_cast<float>(word & 0xFFFF0000); };
  for (int m = 0; m < kAmxSide; ++m) {
    std::array<float, kAmxSide> firsts{}, seconds{};
    for (int k = 0; k < kAmxSide; ++k) {
      for (int n = 0; n < kAmxSide; ++n) {
        firsts[n] += first(a[m][k]) * first(b[k][n]);
        seconds[n] += second(a[m][k]) * second(b[k][n]);
      }
    }
    for (int n = 0; n < kAmxSide; ++n)
      c[m][n] = std::bit_cast<uint32_t>(std::bit_cast<float>(c[m][n]) + (firsts[n] + seconds[n]));
  }
}

void AmxModel::add_int8(Tile& c, const Tile& a, const Tile& b) {
  const auto byte = [](uint32_t word, int place) { return static_cast<int32_t>(word << 8 * (3 - place)) >> 24; };
  for (int m = 0; m < kAmxSide; ++m) {
    for (int k = 0; k < kAmxSide; ++k) {
      for (int place = 0; place < 4; ++place) {
        for (int n = 0; n < kAmxSide; ++n) c[m][n] += byte(a[m][k], place) * byte(b[k][n], place);
      }
    }
  }
}

}  // namespace ds::kernels::cpu
