#include "engine/train/tasks/make_task.h"

#include "engine/train/tasks/diarization_task.h"
#include "engine/train/tasks/recognition_task.h"

namespace ds {

std::unique_ptr<Task> make_task(const Architecture& architecture) {
  return architecture.job() == Job::diarization ? make_diarization_task() : make_recognition_task();
}

}  // namespace ds
