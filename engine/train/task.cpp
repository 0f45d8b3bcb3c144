#include "engine/train/task.h"

#include "common/strings.h"
#include "engine/infer/skip_report.h"
#include "engine/train/diarization_task.h"
#include "engine/train/recognition_task.h"

namespace ds {

std::unique_ptr<Task> make_task(Job job) {
  return job == Job::diarization ? make_diarization_task() : make_recognition_task();
}

void report_set(std::string_view role, const data::Corpus& corpus, std::string_view item, bool strict,
                TrainingObserver& observer) {
  SkipReport(strict, observer.warner()).add(corpus.skipped());
  if (corpus.empty()) fail("no row of the {} can be used", role);
  std::string text = fmt::format("{}: {}, {}", role, counted(corpus.size(), item), spoken_duration(corpus.seconds()));
  if (!corpus.skipped().empty()) text += fmt::format("; {} skipped", counted(std::ssize(corpus.skipped()), "row"));
  observer.note(text);
}

}  // namespace ds
