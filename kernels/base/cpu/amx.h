// All of our AMX instructions, and a plain model of them that runs anywhere. There are eight tiles, each of 16 rows of
// 16 words. A word is a sum, two bf16 or four int8. A product adds a[m, k] . b[k, n] to c[m, n], word by word along k.
// oneDNN is not used: it chooses its blocking by the number of rows, so a sequence's bits could depend on its batch.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace ds::kernels::cpu {

constexpr int kAmxSide = 16;

enum class Amx { off, model, hardware };

// `hardware` if the processor has it, Linux grants its state, and it agrees with the model. The first call asks for
// that state, which enlarges every signal frame of the process, so only the narrow precisions make it. $DSENGINE_AMX
// may say `off` or `model` instead.
Amx amx_in_use();
bool can_use_amx_hardware();
// Empty unless the processor has it, and one of those two has found that it cannot be used.
std::string_view why_amx_is_idle();
// For the whole process, while no weight is packed.
void use_amx(Amx amx);

class AmxModel {
 public:
  template <int kTile>
  void zero() {
    tiles_[kTile] = {};
  }
  // Strides are in words.
  template <int kTile>
  void load(const float* from, int64_t stride) {
    for (int row = 0; row < kAmxSide; ++row) std::memcpy(&tiles_[kTile][row], from + row * stride, sizeof(Row));
  }
  // For rows that will not be read again soon.
  template <int kTile>
  void stream(const float* from, int64_t stride) {
    load<kTile>(from, stride);
  }
  template <int kTile>
  void store(float* to, int64_t stride) const {
    for (int row = 0; row < kAmxSide; ++row) std::memcpy(to + row * stride, &tiles_[kTile][row], sizeof(Row));
  }
  template <int kC, int kA, int kB>
  void add_bf16_product() {
    add_bf16(tiles_[kC], tiles_[kA], tiles_[kB]);
  }
  template <int kC, int kA, int kB>
  void add_int8_product() {
    add_int8(tiles_[kC], tiles_[kA], tiles_[kB]);
  }

 private:
  using Row = std::array<uint32_t, kAmxSide>;
  using Tile = std::array<Row, kAmxSide>;

  static void add_bf16(Tile& c, const Tile& a, const Tile& b);
  static void add_int8(Tile& c, const Tile& a, const Tile& b);

  std::array<Tile, 8> tiles_;
};

#ifdef __x86_64__
// In assembly, since GCC 12's intrinsics do not tell the compiler what memory they touch.
class AmxHardware {
 public:
  // Other code on this thread may have given the tiles another shape. Looking is much quicker than setting.
  AmxHardware() {
    static constexpr Configuration kOurs;
    Configuration present;
    asm volatile("sttilecfg %0" : "=m"(present));
    if (std::memcmp(&present, &kOurs, sizeof kOurs) != 0) asm volatile("ldtilecfg %0" : : "m"(kOurs));
  }

  template <int kTile>
  void zero() {
    asm volatile("tilezero %%tmm%c0" : : "n"(kTile));
  }
  template <int kTile>
  void load(const float* from, int64_t stride) {
    asm volatile("tileloadd (%0,%1,4), %%tmm%c2" : : "r"(from), "r"(stride), "n"(kTile) : "memory");
  }
  template <int kTile>
  void stream(const float* from, int64_t stride) {
    asm volatile("tileloaddt1 (%0,%1,4), %%tmm%c2" : : "r"(from), "r"(stride), "n"(kTile) : "memory");
  }
  template <int kTile>
  void store(float* to, int64_t stride) const {  // NOLINT(readability-non-const-parameter): the instruction writes it
    asm volatile("tilestored %%tmm%c2, (%0,%1,4)" : : "r"(to), "r"(stride), "n"(kTile) : "memory");
  }
  template <int kC, int kA, int kB>
  void add_bf16_product() {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "n"(kC), "n"(kA), "n"(kB));
  }
  template <int kC, int kA, int kB>
  void add_int8_product() {
    asm volatile("tdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "n"(kC), "n"(kA), "n"(kB));
  }

 private:
  struct alignas(64) Configuration {
    uint8_t palette = 1, start_row = 0;
    std::array<uint8_t, 14> reserved{};
    std::array<uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
    std::array<uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
  };
  static_assert(sizeof(Configuration) == 64);
};
#endif

}  // namespace ds::kernels::cpu
