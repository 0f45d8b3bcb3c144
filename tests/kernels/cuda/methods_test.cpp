// An op's own tests reach only the method that its sizes select. These run both methods on the same input.
#include "tests/kernels/cuda/methods.h"

#include "tests/support/errors.h"

namespace ds::test::methods_test {
namespace {

using namespace kernels;
using CudaMethods = MethodTest;

TEST_F(CudaMethods, ConvolutionsAgreeOnRandomShapes) {
  for (int trial = 0; trial < 16; ++trial) {
    SCOPED_TRACE(trial);
    const auto axis = [this] { return ConvAxis{between(1, 5), between(1, 3), between(0, 3)}; };
    const ConvShape shape{between(1, 3), between(1, 4), between(5, 9), axis(), axis()};
    const ConvCase c = conv_case(shape, {between(0, 4), between(5, 12), 0, between(0, 9)});
    EXPECT_TRUE(agree(results(kConvByProducts, c), results(kConvByCudnn, c), 1e-5F));
  }
}

TEST_F(CudaMethods, ATimelineCutIntoStretchesGivesEachOutputItsOwnInputs) {
  for (int trial = 0; trial < 24; ++trial) {
    SCOPED_TRACE(trial);
    const ConvAxis time{between(1, 7), between(1, 3), between(0, 4)};
    const ConvCase c = conv_case({1, 1, 1, {}, time}, {between(0, 9), between(60, 90), 0, between(0, 30)});
    const kernels::cuda::Timeline timeline(stream(), time, c.x_layout, c.y_layout, int64_t{1} << 23, trial % 2 == 0);
    ASSERT_GT(timeline.stretches().size(), 1);

    std::vector<std::vector<int32_t>> found(c.y_layout.total()), expected;
    for (const kernels::cuda::Stretch& part : timeline.stretches()) {
      std::vector<int32_t> x_rows(part.in_frames), y_rows(part.out_frames);
      stream().download(x_rows.data(), part.x_rows, x_rows.size() * sizeof(int32_t));
      stream().download(y_rows.data(), part.y_rows, y_rows.size() * sizeof(int32_t));
      stream().wait();
      for (int t = 0; t < part.out_frames; ++t) {
        for (int j = 0; j < time.kernel && y_rows[t] >= 0; ++j)
          found[y_rows[t]].push_back(x_rows.at(t * time.stride + j));
      }
    }
    for (int s = 0; s < c.y_layout.count(); ++s) {
      for (int t = 0; t < c.y_layout.length(s); ++t) {
        expected.emplace_back();
        for (int j = 0; j < time.kernel; ++j) {
          const int frame = t * time.stride + j - time.padding;
          expected.back().push_back(frame >= 0 && frame < c.x_layout.length(s) ? c.x_layout.offset(s) + frame : -1);
        }
      }
    }
    EXPECT_EQ(found, expected);
  }
}

TEST_F(CudaMethods, RecurrencesAgree) {
  for (const RnnCell cell : {RnnCell::gru, RnnCell::lstm, RnnCell::tanh}) {
    for (const int32_t directions : {1, 2}) {
      SCOPED_TRACE(testing::Message() << "cell " << static_cast<int>(cell) << ", directions " << directions);
      const RnnCase c = rnn_case({cell, 5, 12, directions}, {2, 0, 4, 1, 4, 3});
      EXPECT_TRUE(agree(results(kRnnBySteps, c), results(kRnnByCudnn, c), 1e-5F));
    }
  }
}

TEST_F(CudaMethods, RecurrencesAgreeOnManySequencesAndOnLongRows) {
  std::vector<int32_t> lengths(37);
  for (int32_t& length : lengths) length = between(1, 3);
  const RnnCase many = rnn_case({RnnCell::gru, 3, 4, 2}, lengths);
  EXPECT_TRUE(agree(results(kRnnBySteps, many), results(kRnnByCudnn, many), 1e-5F));
  const RnnCase wide = rnn_case({RnnCell::tanh, 3, 404, 1}, {2, 1});
  EXPECT_TRUE(agree(results(kRnnBySteps, wide), results(kRnnByCudnn, wide), 1e-5F));
}

TEST_F(CudaMethods, ASequenceTooLongForCudnnIsRefusedWithAdvice) {
  const RnnCase c = rnn_case({RnnCell::tanh, 1, 1, 1}, {65536});
  EXPECT_THAT(error_of([&] { results(kRnnByCudnn, c); }), Mentions("65536 frames", "65535", "Split"));
}

}  // namespace
}  // namespace ds::test::methods_test
