#include "engine/train/tasks/make_task.h"

#include "engine/train/tasks/conversation_task.h"
#include "engine/train/tasks/recognition_task.h"

namespace ds {

std::unique_ptr<Task> make_task(const Architecture& architecture) {
  if (architecture.job() == Job::recognition) return make_recognition_task();
  return architecture.has_embedder() ? make_segmenter_task() : make_eend_task();
}

}  // namespace ds
