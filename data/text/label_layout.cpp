#include "data/text/label_layout.h"

#include <algorithm>
#include <utility>

#include "common/error.h"

namespace ds::data {
namespace {

struct SpecialSymbol {
  std::string_view name;
  std::vector<Role> roles;
};

struct SpecialSymbols {
  std::vector<SpecialSymbol> before, after;  // the units
};

SpecialSymbols special_symbols(LabelScheme scheme, Units kind) {
  switch (scheme) {
    case LabelScheme::blank: return {.before = {{kBlankSymbol, {&Roles::blank}}}};
    case LabelScheme::pad_start_end:
      return {
          .before = {{"<pad>", {&Roles::pad, &Roles::blank}}, {"<sos>", {&Roles::start}}, {"<eos>", {&Roles::end}}}};
    case LabelScheme::blank_unknown_end: break;
  }
  SpecialSymbols symbols{.before = {{"<blank>", {&Roles::blank}}}, .after = {{"<eos>", {&Roles::start, &Roles::end}}}};
  if (!are_tokens(kind)) symbols.before.push_back({Labels::kUnknown, {&Roles::unknown}});
  return symbols;
}

}  // namespace

LabelSpec laid_out(std::vector<std::string> symbols, LabelScheme scheme, Units kind) {
  LabelSpec spec{.symbols = std::move(symbols), .units = kind};
  const auto give_roles = [&](const std::vector<SpecialSymbol>& specials, int64_t id) {
    for (const SpecialSymbol& special : specials) {
      for (const Role role : special.roles) spec.roles.*role = static_cast<int>(id);
      ++id;
    }
  };
  const auto [before, after] = special_symbols(scheme, kind);
  give_roles(before, 0);
  give_roles(after, std::ssize(spec.symbols) - std::ssize(after));
  return spec;
}

LabelSpec lay_out(const std::vector<std::string>& units, LabelScheme scheme, Units kind, std::string tokenizer) {
  if (units.empty()) fail("at least one label is needed");
  const auto [before, after] = special_symbols(scheme, kind);
  std::vector<std::string> symbols;
  symbols.reserve(before.size() + units.size() + after.size());
  for (const SpecialSymbol& special : before) symbols.emplace_back(special.name);
  symbols.insert(symbols.end(), units.begin(), units.end());
  for (const SpecialSymbol& special : after) symbols.emplace_back(special.name);
  LabelSpec spec = laid_out(std::move(symbols), scheme, kind);
  spec.tokenizer = std::move(tokenizer);
  return spec;
}

bool are_roles_of(const Roles& roles, LabelScheme scheme) {
  const Roles wanted = lay_out({"a"}, scheme).roles;
  return std::all_of(kRoleNames.begin(), kRoleNames.end(), [&](const auto& named) {
    const Role role = named.second;
    return role == &Roles::unknown || (roles.*role >= 0) == (wanted.*role >= 0);
  });
}

}  // namespace ds::data
