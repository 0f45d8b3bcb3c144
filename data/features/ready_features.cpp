// Matrices that another toolkit has computed. They are only normalised and spliced.
#include "data/features/front_end.h"

namespace ds::data {

constinit const FrontEnd kReadyFeatures = {.name = "ready",
                                           .summary = "matrices that are read from files",
                                           .options = "window-stride feature-width normalize"};

}  // namespace ds::data
