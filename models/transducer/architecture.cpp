#include "models/transducer/architecture.h"

#include <fmt/format.h>

#include <algorithm>

#include "models/transducer/network.h"

namespace ds {

void Transducer::describe(OptionList& list) {
  encoder.describe(list);
  describe_head(list);
}

void Transducer::describe_head(OptionList& list) {
  const auto is_tdt = [this] { return type == Type::tdt; };
  const std::string tdt = "--transducer-type tdt";
  list.add_choice("transducer-type", type, {"tdt", "rnnt"}, "TDT also predicts how many frames each token lasts");
  list.add("durations", durations, "The frames that a token may last, rising; 1 must be among them")
      .only_with(tdt, is_tdt);
  list.add("decoder-hidden-size", decoder_hidden_size, "Width of the prediction network").within(1, 16384);
  list.add("num-decoder-layers", num_decoder_layers, "Its LSTM layers").within(1, 16);
  list.add("decoder-dropout", decoder_dropout, "Dropout rate after each of those").within(0, 0.99);
  list.add("joint-hidden-size", joint_hidden_size, "Width of the joint; 0 is --decoder-hidden-size").within(0, 16384);
  list.add("max-symbols-per-step", max_symbols_per_step, "Most labels that a search writes on one frame")
      .within(1, 100);
  list.add("sigma", sigma, "What the loss charges for each step, which favours long jumps")
      .within(0, 1)
      .only_with(tdt, is_tdt);
  list.add("omega", omega, "Chance that an utterance is trained by the RNN-T loss, with no durations")
      .within(0, 1)
      .only_with(tdt, is_tdt);
  list.add("fastemit-lambda", fastemit_lambda, "FastEmit: more gradient for labels, so that they come sooner")
      .within(0, 1);
  list.add_choice("transducer-reduction", reduction, {"mean-batch", "mean", "mean-volume", "sum"},
                  "Divide by the utterances; by those and each one's labels; by all labels; or by nothing");
  list.add("ctc-loss-weight", ctc_loss_weight, "Share of the loss for a CTC head on the encoder; 0 has none")
      .within(0, 0.99);
}

std::unique_ptr<Network> Transducer::build(const Scope& scope, const NetworkEnds& ends) const {
  constexpr int kLongestDuration = 1000;
  encoder.validate();
  const bool rises = std::ranges::adjacent_find(durations, std::greater_equal()) == durations.end();
  if (!rises || std::ranges::count(durations, 1) == 0 || durations.front() < 0 || durations.back() > kLongestDuration ||
      std::ssize(durations) > kernels::kMostDurations) {
    fail<UsageError>("--durations must be up to {} rising numbers from 0 to {}, with 1 among them, not {:.100}",
                     kernels::kMostDurations, kLongestDuration, fmt::format("{}", fmt::join(durations, ",")));
  }
  return std::make_unique<TransducerNetwork>(scope, *this, ends);
}

}  // namespace ds
