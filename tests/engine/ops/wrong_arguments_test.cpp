// Kernels trust their arguments, so each op must refuse what does not fit before it launches one.
#include "engine/ops/batch_norm.h"
#include "engine/ops/conv2d.h"
#include "engine/ops/ctc_loss.h"
#include "engine/ops/epilogue.h"
#include "engine/ops/hardtanh.h"
#include "engine/ops/linear.h"
#include "engine/ops/log_softmax.h"
#include "engine/ops/lookahead.h"
#include "engine/ops/rnn.h"
#include "engine/ops/transpose.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/errors.h"

namespace ds::test::wrong_arguments_test {
namespace {

void expect_error(const std::function<void()>& action, const std::string& op, const std::string& cause) {
  EXPECT_THAT(error_of(action), Mentions(op + ":", cause));
}

TEST_P(OnEachDevice, OpsRefuseWrongShapes) {
  Context ctx(stream(), Mode::training);
  const auto of = [&](Shape shape) { return Var(Tensor::zeros(stream(), std::move(shape))); };
  const Var x(Tensor::zeros(stream(), {5, 6}), make_layout({3, 2}));

  expect_error([&] { linear(ctx, x, of({4, 7})); }, "linear", "[5, 6] but must be [5, 7]");
  expect_error([&] { linear(ctx, x, of({4, 6}), of({3})); }, "linear", "bias is [3]");
  expect_error([&] { linear(ctx, x, of({6})); }, "linear", "2 dimensions");
  expect_error([&] { log_softmax(ctx, of({5, 0})); }, "log_softmax", "[5, 0]");
  expect_error([&] { transpose_rows(ctx, x, 2, 4); }, "transpose_rows", "[5, 8]");
  expect_error([&] { lookahead(ctx, x, of({5, 1, 3})); }, "lookahead", "must be [6, 1, 3]");
  expect_error([&] { lookahead(ctx, of({5, 6}), of({6, 1, 3})); }, "lookahead", "no layout");
  expect_error([&] { batch_norm(ctx, x, {of({4}), of({4}), of({4}), of({4})}); }, "batch_norm", "4 channels");
  expect_error([&] { batch_norm(ctx, x, {of({3}), of({3}), of({3}), of({2})}); }, "batch_norm", "[2]");

  const ConvAxis axis{3, 1, 1};
  expect_error([&] { conv2d(ctx, x, of({4, 2, 3, 3}), of({4}), {2, 4, 4, axis, axis}); }, "conv2d", "[5, 8]");
  expect_error([&] { conv2d(ctx, x, of({4, 2, 3, 2}), of({4}), {2, 4, 3, axis, axis}); }, "conv2d", "weight");
  expect_error([&] { conv2d(ctx, x, of({4, 2, 3, 3}), of({2}), {2, 4, 3, axis, axis}); }, "conv2d", "bias");
  expect_error([&] { conv2d(ctx, x, of({4, 2, 5, 3}), of({4}), {2, 4, 3, {5, 1, 0}, axis}); }, "conv2d", "nothing");

  const RnnDirection gru{of({6, 6}), of({6, 2}), of({6}), of({6})};
  expect_error([&] { rnn(ctx, x, RnnCell::lstm, {gru}); }, "rnn", "weight_ih is [6, 6] but must be [8, 6]");
  expect_error([&] { rnn(ctx, x, RnnCell::gru, {gru, {of({6, 6}), of({6, 2}), of({6}), of({5})}}); }, "rnn", "bias_hh");
  expect_error([&] { rnn(ctx, x, RnnCell::gru, {}); }, "rnn", "not 0");
  expect_error([&] { rnn(ctx, x, RnnCell::gru, {gru, gru, gru}); }, "rnn", "not 3");
}

TEST_P(OnEachDevice, OpsRefuseImpossibleSettings) {
  Context ctx(stream(), Mode::training);
  const Var x(Tensor::zeros(stream(), {5, 6}), make_layout({3, 2}));

  expect_error([&] { hardtanh(ctx, x, 1, 1); }, "hardtanh", "empty");
  expect_error([&] { dropout(ctx, x, 1, "layer"); }, "dropout", "below 1");
  expect_error([&] { dropout(ctx, x, 0.5F, "layer"); }, "dropout", "2 sequences but 0 random keys");
  expect_error([&] { conv2d(ctx, x, x, x, {2, 4, 3, {3, 0, 1}, {}}); }, "conv2d", "stride 0");
  expect_error([&] { ctc_loss(ctx, x, {make_layout({1, 0}), {1}}, 6); }, "ctc_loss", "blank is 6");
  expect_error([&] { ctc_loss(ctx, x, {make_layout({1, 0}), {2}}, 2); }, "ctc_loss", "label 2");
  expect_error([&] { ctc_loss(ctx, x, {make_layout({1, 0}), {6}}, 0); }, "ctc_loss", "label 6");
  expect_error([&] { ctc_loss(ctx, x, {make_layout({1}), {1}}, 0); }, "ctc_loss", "2 sequences were given 1");
  expect_error([&] { ctc_loss(ctx, x, {make_layout({1, 1}), {1}}, 0); }, "ctc_loss", "do not add up");
}

}  // namespace
}  // namespace ds::test::wrong_arguments_test
