#include "common/resident_memory.h"

#include <fstream>
#include <limits>
#include <string>

namespace ds {

// getrusage() would give the peak of the parent process, if that was higher.
ResidentMemory resident_memory() {
  ResidentMemory memory;
  std::ifstream status("/proc/self/status");
  for (std::string key; status >> key; status.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
    size_t* field = key == "VmRSS:"     ? &memory.now
                    : key == "VmHWM:"   ? &memory.peak
                    : key == "RssAnon:" ? &memory.anonymous
                                        : nullptr;
    if (size_t kib = 0; field != nullptr && status >> kib) *field = kib << 10;
  }
  return memory;
}

}  // namespace ds
