#include "engine/train/resumed_kernels.h"

#include "engine/runner/message.h"

namespace ds {

void keep_kernels_of_run(Communicator& ranks, const Archivist* archivist) {
  using kernels::RnnMethod;
  const std::optional<TrainState> newest =
      archivist != nullptr ? archivist->folder().checkpoints().peek_at_newest() : std::nullopt;
  const KernelChoice before =
      TrainState::from_json(from_first_rank(ranks, newest.value_or(TrainState()).to_json())).kernel_choice;
  Stream& stream = ranks.stream();
  if (!on_any_rank(ranks, stream.device().is_cuda())) return;
  if (before.is_plain()) stream.use_plain_kernels();
  const auto method = kernels::choice_named<RnnMethod>(kernels::kRnnMethodNames, before.rnn_method);
  if (method && stream.rnn_method() == RnnMethod::automatic) stream.use_rnn_method(*method);
}

void record_kernels(const KernelChoice& now, TrainState& state, const Warn& warn) {
  if (state.kernel_choice.on_gpu() && now.on_gpu() && state.kernel_choice != now) {
    warn(fmt::format(
        "the run changes its kernels, so it will not repeat an uninterrupted one bit for bit. Up to step {} it had {}",
        state.step, state.kernel_choice.text()));
  }
  state.kernel_choice = now;
}

}  // namespace ds
