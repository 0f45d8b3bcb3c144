#include "tools/train/console_observer.h"

#include <cmath>

#include "common/strings.h"
#include "tools/cli/console.h"

namespace ds::cli {

void ConsoleObserver::note(const std::string& text) { cli::note(text); }

void ConsoleObserver::warn(const std::string& text) { cli::warn(text); }

void ConsoleObserver::on_start(const RunSize& size, int64_t steps_done) {
  size_ = size;
  note(fmt::format("training for {} ({})", counted(size.epochs, "epoch"), counted(size.steps, "step")));
  if (steps_done > 0) note(fmt::format("resuming after step {}", steps_done));
  progress_.emplace(size.audio_seconds, static_cast<double>(steps_done) / static_cast<double>(size.steps));
}

std::string ConsoleObserver::share_of_peak() const {
  const std::optional<double> percent = since_milestone_.percent();
  return percent ? fmt::format("  {:.1f}% of peak", *percent) : "";
}

void ConsoleObserver::on_step(const StepReport& report) {
  since_milestone_.add(report.seconds_at_peak, report.seconds);
  progress_->advance(report.audio_seconds,
                     fmt::format("loss {:.4g}  epoch {}/{}  step {}/{}{}", report.result.loss, report.epoch,
                                 size_.epochs, report.step, size_.steps, share_of_peak()));
}

void ConsoleObserver::on_milestone(const MilestoneReport& report) {
  const bool is_start = report.step == 0;
  std::string line = is_start ? "starting model" : fmt::format("epoch {}/{}", report.epoch, size_.epochs);
  if (report.step % size_.steps_per_epoch != 0) line += fmt::format("  step {}", report.step);
  if (report.train_loss) line += fmt::format("  loss {:.4g}", *report.train_loss);
  const auto summary = report.validation != nullptr ? report.validation->summary() : std::vector<std::string>();
  if (!summary.empty()) line += "  validation " + summary.front();
  if (is_start) line += fmt::format("  loss {:.4g}", report.validation->pooled().loss.value());
  if (!is_start) line += "  " + progress_->pace() + share_of_peak();
  since_milestone_ = {};
  note(line + (report.keep && report.validation != nullptr && !is_start ? "  (best)" : ""));
  for (size_t i = 1; i < summary.size(); ++i) note("  " + summary[i]);
  if (report.step == size_.steps) note("trained in " + spoken_duration(progress_->elapsed()));
}

void ConsoleObserver::on_sample(const Sample& sample) {
  const char* set = sample.held_out ? "validation" : "training";
  if (const std::optional<Timelines>& timelines = sample.timelines) {
    note(fmt::format("  sample from the {} set, {}: heard {} of {}{}", set, timelines->chunk,
                     data::speakers_of(timelines->hypothesis).size(),
                     counted(std::ssize(data::speakers_of(timelines->reference)), "speaker"),
                     std::isfinite(timelines->der) ? fmt::format(", DER {:.1f}%", timelines->der) : ""));
    return;
  }
  note(fmt::format("  sample from the {} set{}", set,
                   sample.blank_percent ? fmt::format(", {:.0f}% blank frames", *sample.blank_percent) : ""));
  note("    reference:  " + sample.reference);
  note("    hypothesis: " + sample.hypothesis);
}

}  // namespace ds::cli
