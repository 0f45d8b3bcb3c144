#pragma once

#include "engine/train/tasks/task.h"

namespace ds {

// Learning from transcribed utterances, judged by the error rates of real decoding.
std::unique_ptr<Task> make_recognition_task();

}  // namespace ds
