#pragma once

#include "engine/train/tasks/task.h"

namespace ds {

std::unique_ptr<Task> make_diarization_task();

}  // namespace ds
