#pragma once

#include <exception>

namespace ds {

// A second base of an error that another process of the run reports, so that this one need only exit.
struct Echo {};
inline bool is_echo(const std::exception& error) { return dynamic_cast<const Echo*>(&error) != nullptr; }

}  // namespace ds
