#pragma once

#include "engine/train/tasks/task.h"

namespace ds {

// The task that trains models of this architecture.
std::unique_ptr<Task> make_task(const Architecture& architecture);

}  // namespace ds
