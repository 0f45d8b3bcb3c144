#include "data/text/labels.h"

#include <algorithm>
#include <set>

#include "common/error.h"
#include "common/packing.h"
#include "common/strings.h"
#include "data/text/byte_pairs.h"
#include "data/text/label_layout.h"
#include "data/text/piece_model.h"
#include "data/text/speller.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

void require_sound_roles(const Roles& roles, int size) {
  for (const auto& [name, role] : kRoleNames) {
    if (roles.*role < (role == &Roles::blank ? 0 : -1) || roles.*role >= size)
      fail("the {}'s index is {}, but there are {} labels", name, roles.*role, size);
  }
  if (roles.end >= 0 && size < 3) fail("there are {} labels, too few for a model with a decoder", size);
  if (roles.blank == roles.start || roles.blank == roles.end)
    fail("label {} is the blank, so it cannot also start or end a text", roles.blank);
}

// They go last, but before an end symbol that is last.
template <class Symbols>
Labels with_more_units(LabelSpec spec, const Symbols& added) {
  spec.counts.clear();
  const int size = static_cast<int>(spec.symbols.size()), place = spec.roles.end == size - 1 ? size - 1 : size;
  spec.symbols.insert(spec.symbols.begin() + place, added.begin(), added.end());
  for (const auto& [name, role] : kRoleNames) {
    if (spec.roles.*role >= place) spec.roles.*role += static_cast<int>(added.size());
  }
  return Labels(std::move(spec));
}

std::shared_ptr<const Speller> make_speller(const LabelSpec& spec, std::span<const Unit> units) {
  if (spec.units == Units::subwords) return make_subword_speller(spec.tokenizer, units);
  if (spec.units == Units::bytes) return make_byte_speller(spec.tokenizer, units);
  if (spec.units == Units::phones) return make_phone_speller(units);
  return spec.units == Units::dictionary ? make_dictionary_speller(units) : make_character_speller(units);
}

}  // namespace

Labels::Labels(LabelSpec spec) : spec_(std::move(spec)) {
  std::vector<std::string>& symbols = spec_.symbols;
  require_sound_roles(spec_.roles, size());
  if (are_tokens(spec_.units) && unknown() < 0) {
    const auto found = std::find(symbols.begin(), symbols.end(), kUnknown);
    if (found != symbols.end()) spec_.roles.unknown = static_cast<int>(found - symbols.begin());
  }

  for (const auto& [id, symbol] : spec_.stand_ins) {
    if (id < 0 || id >= size()) fail("label {} is to write \"{:.40}\", but there are {} labels", id, symbol, size());
  }

  std::vector<Unit> units;
  for (int id = 0; id < size(); ++id) {
    if (spec_.roles.has_id(id)) continue;
    if (spec_.units == Units::characters) symbols[id] = to_utf8(character_of(symbols[id], id));
    units.push_back({symbols[id], id});
  }
  speller_ = make_speller(spec_, units);
  languages_ = std::make_shared<const LanguageLabels>(spec_);
  set_counts(std::move(spec_.counts));
}

Labels::Labels(std::vector<std::string> symbols, int blank)
    : Labels(LabelSpec{.symbols = std::move(symbols), .roles = {.blank = blank}}) {}

Labels Labels::from_texts(std::span<const std::string_view> texts, LabelScheme scheme) {
  std::set<char32_t> seen;
  for (const std::string_view text : texts) {
    for (const char32_t character : code_points(text)) seen.insert(character);
  }
  if (seen.empty()) fail("no labels can be built, because every transcript is empty");
  std::vector<std::string> units(seen.size());
  std::transform(seen.begin(), seen.end(), units.begin(), to_utf8);
  return Labels(lay_out(units, scheme));
}

Labels Labels::with_scheme(LabelScheme scheme) const {
  if (are_roles_of(spec_.roles, scheme)) return *this;
  std::vector<std::string> units;
  for (int id = 0; id < size(); ++id) {
    if (!spec_.roles.has_id(id) || (id == unknown() && are_tokens(spec_.units))) units.push_back(symbols()[id]);
  }
  LabelSpec spec = lay_out(units, scheme, spec_.units, spec_.tokenizer);
  spec.text = spec_.text;
  return Labels(std::move(spec));
}

Labels Labels::with_characters(std::u32string_view characters) const {
  LabelSpec spec = spec_;
  std::vector<std::string> added;
  for (const char32_t character : characters) {
    const bool names_space = character == U' ' && spec.units == Units::dictionary;
    added.push_back(names_space ? std::string(kSpaceToken) : to_utf8(character));
  }
  if (spec.units == Units::subwords) spec.tokenizer = with_more_pieces(spec.tokenizer, added);
  return with_more_units(std::move(spec), added);
}

Labels Labels::with_phones_of(std::string_view text) const {
  std::set<std::string_view> added;
  for (const std::string_view phone : split(text, ' ')) {
    if (!unknown_characters(phone).empty()) added.insert(phone);
  }
  return with_more_units(spec_, added);
}

RandomKey Labels::key() const {
  return RandomKey(static_cast<uint64_t>(spec_.units)) / packed(spec_.symbols) / packed(spec_.roles) / spec_.tokenizer;
}

void Labels::set_counts(std::vector<int64_t> counts) {
  if (!counts.empty() && std::ssize(counts) != size()) fail("there are {} counts for {} labels", counts.size(), size());
  if (std::any_of(counts.begin(), counts.end(), [](int64_t count) { return count < 0; }))
    fail("a label's count is negative");
  spec_.counts = std::move(counts);
}

Spelling Labels::spell(std::string_view text) const {
  if (unknown() < 0 || text.find(kUnknown) == std::string_view::npos) return speller_->spell(text);
  // A private character, which no unit spells, takes its place. The words around it are then cut as they should be.
  constexpr char32_t kStandIn = 0x10FFFD;
  std::string marked;
  for (size_t at = 0; (at = text.find(kUnknown)) != std::string_view::npos; text.remove_prefix(at + kUnknown.size()))
    marked.append(text.substr(0, at)).append(to_utf8(kStandIn));
  Spelling spelling = speller_->spell(marked.append(text));
  std::erase(spelling.unknown, kStandIn);
  return spelling;
}

std::optional<std::vector<int>> Labels::encode(std::string_view text) const {
  std::vector<int> ids = spell(text).ids;
  std::replace(ids.begin(), ids.end(), -1, unknown());
  if (std::find(ids.begin(), ids.end(), -1) != ids.end()) return std::nullopt;
  return ids;
}

std::u32string Labels::unknown_characters(std::string_view text) const { return spell(text).unknown; }

std::optional<int> Labels::dictionary_entry(int64_t number) const {
  if (spec_.units != Units::dictionary || number < 1 || number >= size()) return std::nullopt;
  int first = 1;
  while (first == start() || first == end()) ++first;
  const int id = first + static_cast<int>(number) - 1;
  if (id >= size() || id == end()) return std::nullopt;
  return id;
}

int Labels::dictionary_size() const {
  if (spec_.units != Units::dictionary) return 0;
  return size() - 1 - (end() >= 0 ? 1 : 0) - (start() != end() ? 1 : 0);
}

std::string Labels::decode(std::span<const int> ids) const {
  return spec_.units == Units::bytes ? as_valid_utf8(bytes_of(ids)) : bytes_of(ids);
}

std::string Labels::bytes_of(std::span<const int> ids) const {
  std::string text;
  for (const int id : ids) {
    if (id < 0 || id >= size()) fail("there is no label {}: ids run from 0 to {}", id, size() - 1);
    if (id == unknown()) text.append(spec_.units == Units::phones ? " " : "").append(kUnknown);
    if (spec_.roles.has_id(id)) continue;
    const auto stand_in = spec_.stand_ins.find(id);
    text += speller_->text_of(stand_in == spec_.stand_ins.end() ? symbols()[id] : stand_in->second);
  }
  return text;
}

}  // namespace ds::data
