#include "engine/runner/kernel_choice.h"

#include <algorithm>

#include "engine/model/kernel_check.h"
#include "engine/runner/message.h"

namespace ds {
namespace {

// Returns what is wrong, or "".
std::string check_fast_kernels(Communicator& ranks, const Model& model, Mode mode, KernelCheck& found) try {
  found = check_kernels(ranks.stream(), model, mode);
  return "";
} catch (const OutOfMemory&) {
  throw;
} catch (const UsageError&) {
  throw;
} catch (const Error& error) {
  return error.what();
}

// What fails with plain kernels too is no fault of the fast ones, unless one of those has ruined the device.
KernelCheck change_to_plain_kernels(Stream& stream, Model& model, const std::string& fault) try {
  if (stream.has_fast_kernels()) {
    stream.use_plain_kernels();
    model.parameters().follow_kernels(stream);
  }
  return check_kernels(stream, model, Mode::inference);
} catch (const Error& error) {
  if (fault.empty() || fault == error.what()) throw;
  fail("{}. That followed a failed check of the fast GPU kernels ({}). Try --gpu-kernels plain.", error.what(), fault);
}

std::string name_device(const Communicator& ranks) {
  const Stream& stream = ranks.stream();
  return fmt::format("{} ({}){}", stream.device().name(), stream.hardware(),
                     ranks.size() > 1 ? fmt::format(" of rank {}", ranks.rank()) : "");
}

}  // namespace

KernelChoice settle_kernels(Communicator& ranks, Model& model, Mode mode, const Warn& warn) {
  Stream& stream = ranks.stream();
  const Warn tell = ranks.rank() == 0 && warn ? warn : [](const std::string&) {};
  const bool on_gpu = stream.device().is_cuda(), chose_method = stream.rnn_method() != kernels::RnnMethod::automatic;
  if (!on_any_rank(ranks, on_gpu)) {
    if (!stream.has_fast_kernels()) tell("--gpu-kernels has no effect here: it applies only on a GPU");
    if (chose_method) tell("--rnn-method has no effect here: it applies only on a GPU");
    return {};
  }

  KernelCheck found;
  const std::string fault = on_gpu && stream.has_fast_kernels() ? check_fast_kernels(ranks, model, mode, found) : "";
  const std::vector<std::string> faults = ranks.all_gather(fault.empty() ? "" : name_device(ranks) + ", in " + fault);
  const auto first = std::find_if(faults.begin(), faults.end(), [](const std::string& text) { return !text.empty(); });
  const bool plain = on_any_rank(ranks, !fault.empty() || !stream.has_fast_kernels());
  if (plain && on_gpu) found = change_to_plain_kernels(stream, model, fault);
  const bool recurrent = on_any_rank(ranks, found.met_recurrence);

  if (first != faults.end())
    tell(fmt::format("a fast kernel failed its check on {}. The plain kernels, which are slower, are used instead",
                     *first));
  if (chose_method && !recurrent)
    tell(fmt::format("--rnn-method has no effect here: this {} model has no recurrent layer",
                     model.architecture_name()));
  return {.gpu_kernels = std::string(plain ? name_of(kernels::GpuKernels::plain) : "fast"),
          .rnn_method = std::string(recurrent ? name_of(stream.rnn_method()) : ""),
          .remarks = found.slow_paths};
}

}  // namespace ds
