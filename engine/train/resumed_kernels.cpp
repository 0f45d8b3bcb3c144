#include "engine/train/resumed_kernels.h"

#include "engine/runner/message.h"

namespace ds {

bool keep_kernels_of_run(Communicator& ranks, const Archivist* archivist, const Settings& given) {
  using kernels::RnnMethod;
  const std::optional<TrainState> newest =
      archivist != nullptr ? archivist->folder().checkpoints().peek_at_newest() : std::nullopt;
  const KernelChoice before =
      TrainState::from_json(from_first_rank(ranks, newest.value_or(TrainState()).to_json())).kernel_choice;
  Stream& stream = ranks.stream();
  if (!on_any_rank(ranks, stream.device().is_cuda())) return false;
  const auto method = kernels::choice_named<RnnMethod>(kernels::kRnnMethodNames, before.rnn_method);
  if (method && !given.contains("rnn-method")) stream.use_rnn_method(*method);
  if (!before.is_plain() || given.contains("gpu-kernels")) return false;
  stream.use_plain_kernels();
  return true;
}

void record_kernels(const KernelChoice& now, TrainState& state, const Warn& warn) {
  if (!now.on_gpu()) return;
  if (state.kernel_choice.on_gpu() && state.kernel_choice != now) {
    warn(fmt::format(
        "the run changes its kernels, so it will not repeat an uninterrupted one bit for bit. Up to step {} it had {}",
        state.step, state.kernel_choice.text()));
  }
  state.kernel_choice = {now.gpu_kernels, now.rnn_method};
}

}  // namespace ds
