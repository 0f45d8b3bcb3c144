#pragma once

#include <array>
#include <string_view>
#include <utility>

namespace ds::data {

// The ids of a model's special symbols; -1 for a role that it does not have. One symbol may have several roles.
struct Roles {
  int blank = 0;
  int pad = -1;
  int start = -1;
  int end = -1;
  int unknown = -1;

  bool has_id(int id) const { return id == blank || id == pad || id == start || id == end || id == unknown; }
};

using Role = int Roles::*;

// Every role, under the name that model files give it.
constexpr std::array<std::pair<std::string_view, Role>, 5> kRoleNames = {{{"blank", &Roles::blank},
                                                                          {"pad", &Roles::pad},
                                                                          {"start", &Roles::start},
                                                                          {"end", &Roles::end},
                                                                          {"unknown", &Roles::unknown}}};

}  // namespace ds::data
