#include "data/text/english_numbers.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <utility>

namespace ds::data {
namespace {

enum class NumberKind { other, zero, ones, tens, scale, sign, currency, percent, per, joint, repeat, point };

struct NumberWord {
  NumberKind kind = NumberKind::other;
  int value = 0;          // of a scale, its zeros
  std::string_view mark;  // a number's ending, or the sign that the word stands for

  bool is_plain(NumberKind wanted) const { return kind == wanted && mark.empty(); }
};

using Lexicon = std::map<std::string, NumberWord, std::less<>>;

Lexicon english_lexicon() {
  using enum NumberKind;
  Lexicon words = {{"o", {zero}},
                   {"oh", {zero}},
                   {"zero", {zero}},
                   {"zeroth", {ones, 0, "th"}},
                   {"first", {ones, 1, "st"}},
                   {"second", {ones, 2, "nd"}},
                   {"third", {ones, 3, "rd"}},
                   {"fifth", {ones, 5, "th"}},
                   {"twelfth", {ones, 12, "th"}},
                   {"minus", {sign, 0, "-"}},
                   {"negative", {sign, 0, "-"}},
                   {"plus", {sign, 0, "+"}},
                   {"positive", {sign, 0, "+"}},
                   {"percent", {percent}},
                   {"per", {per}},
                   {"and", {joint}},
                   {"double", {repeat, 2}},
                   {"triple", {repeat, 3}},
                   {"point", {point}}};
  int value = 0;
  for (const std::string name :
       {"one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve", "thirteen",
        "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"}) {
    words[name] = {ones, ++value};
    words[name + (value == 6 ? "es" : "s")] = {ones, value, "s"};
    // So "ninth" is left as a word, as it is in published scores.
    if (value > 3 && value != 5 && value != 12) words[name + (value == 8 ? "h" : "th")] = {ones, value, "th"};
  }
  value = 10;
  for (const std::string stem : {"twent", "thirt", "fort", "fift", "sixt", "sevent", "eight", "ninet"}) {
    words[stem + "y"] = {tens, value += 10};
    words[stem + "ies"] = {tens, value, "s"};
    words[stem + "ieth"] = {tens, value, "th"};
  }
  value = 0;
  for (const std::string name : {"hundred", "thousand", "million", "billion", "trillion", "quadrillion", "quintillion",
                                 "sextillion", "septillion", "octillion", "nonillion", "decillion"}) {
    for (const std::string_view ending : {"", "s", "th"})
      words[name + std::string(ending)] = {scale, std::max(value, 2), ending};
    value += 3;
  }
  for (const auto& [name, mark] : {std::pair("pound", "£"), {"euro", "€"}, {"dollar", "$"}, {"cent", "¢"}})
    words[name] = words[std::string(name) + 's'] = {currency, 0, mark};
  return words;
}

NumberWord number_word(std::string_view word) {
  static const Lexicon kWords = english_lexicon();
  const auto found = kWords.find(word);
  return found == kWords.end() ? NumberWord() : found->second;
}

bool are_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool is_decimal(std::string_view text) {
  const size_t point = text.find('.');
  return are_digits(text.substr(0, point)) && (point == std::string_view::npos || are_digits(text.substr(point + 1)));
}

// The digits of a decimal times a power of ten, if that is whole. Numbers stay text, since they may have any length.
std::optional<std::string> whole_number(std::string_view decimal, int zeros = 0) {
  const size_t point = std::min(decimal.find('.'), decimal.size());
  std::string fraction(decimal.substr(std::min(point + 1, decimal.size())));
  if (!are_digits(std::string(decimal.substr(0, point)) + fraction) ||
      fraction.find_first_not_of('0', zeros) != std::string::npos)
    return std::nullopt;
  fraction.resize(zeros, '0');
  const std::string digits = std::string(decimal.substr(0, point)) + fraction;
  return digits.substr(std::min(digits.find_first_not_of('0'), digits.size() - 1));
}

std::string sum_of_digits(std::string a, std::string b) {
  if (a.size() < b.size()) a.swap(b);
  b.insert(0, a.size() - b.size(), '0');
  int carry = 0;
  for (size_t i = a.size(); i-- > 0; carry /= 10) {
    carry += (a[i] - '0') + (b[i] - '0');
    a[i] = static_cast<char>('0' + carry % 10);
  }
  return carry > 0 ? '1' + a : a;
}

class NumberWriter {
 public:
  // Returns whether it has taken the next word too.
  bool take(std::string_view before, std::string_view word, std::string_view next) {
    if (take_digits(word)) return false;
    const NumberWord own = number_word(word), following = number_word(next);
    const bool leads_on = following.kind != NumberKind::other || is_decimal(next);
    switch (own.kind) {
      case NumberKind::zero: spell("0"); return false;
      case NumberKind::ones:
      case NumberKind::tens: add(own, number_word(before)); return false;
      case NumberKind::scale: multiply(own); return false;
      case NumberKind::sign:
        finish();
        if (!leads_on) break;
        sign_ = own.mark;
        return false;
      case NumberKind::currency:
        if (digits_.empty()) break;
        sign_ = own.mark;
        finish();
        return false;
      case NumberKind::percent:
      case NumberKind::per:
        if (digits_.empty() || (own.kind == NumberKind::per && next != "cent")) break;
        finish("%");
        return own.kind == NumberKind::per;
      case NumberKind::joint:
        if (leads_on && number_word(before).is_plain(NumberKind::scale)) return false;
        break;
      case NumberKind::repeat:
        if (following.kind != NumberKind::zero && !following.is_plain(NumberKind::ones)) break;
        for (int i = 0; i < own.value; ++i) spell(std::to_string(following.value));
        return true;
      case NumberKind::point:
        if (!leads_on) break;
        if (is_decimal(next) || following.kind == NumberKind::zero || following.is_plain(NumberKind::ones) ||
            following.is_plain(NumberKind::tens))
          spell(".");
        return false;
      case NumberKind::other: break;
    }
    finish();
    write(word);
    return false;
  }

  std::vector<std::string> result() {
    finish();
    return std::move(words_);
  }

 private:
  void write(std::string_view text) { words_.push_back(std::string(std::exchange(sign_, "")).append(text)); }

  void finish(std::string_view ending = "") {
    if (!digits_.empty()) write(std::exchange(digits_, "").append(ending));
    is_spelt_ = false;
  }

  void spell(const std::string& more) {
    if (!is_spelt_ && digits_ == "0") digits_.clear();
    digits_ += more;
    is_spelt_ = true;
  }

  bool take_digits(std::string_view word) {
    static constexpr std::array<std::string_view, 6> kSigns = {"-", "+", "£", "€", "$", "¢"};
    const auto* sign = std::ranges::find_if(kSigns, [&](std::string_view mark) { return word.starts_with(mark); });
    const std::string_view decimal = word.substr(sign != kSigns.end() ? sign->size() : 0);
    if (!is_decimal(decimal)) return false;
    if (digits_.ends_with('.')) {
      digits_ += word;
      return true;
    }
    finish();
    if (sign != kSigns.end()) sign_ = *sign;
    const std::optional<std::string> whole = whole_number(decimal);
    digits_ = whole.value_or(std::string(decimal));
    is_spelt_ = !whole;
    return true;
  }

  void add(const NumberWord& word, const NumberWord& before) {
    const std::string own = std::to_string(word.value);
    const bool is_ones = word.kind == NumberKind::ones;
    const bool has_room = digits_ == "0" || digits_.ends_with(word.value < 10 ? "0" : "00");
    if (digits_.empty()) {
      digits_ = own;
    } else if (is_spelt_ && word.value < 10 && before.is_plain(NumberKind::tens)) {
      digits_.back() = own[0];
    } else if (is_spelt_ || !has_room || (is_ones && before.is_plain(NumberKind::ones))) {
      digits_ += own;
      is_spelt_ = true;
    } else {
      digits_ = sum_of_digits(digits_, own);
    }
    if (!word.mark.empty()) finish(word.mark);
  }

  // It scales only the last three digits of a number, as "hundred" does in "two thousand five hundred".
  void multiply(const NumberWord& word) {
    if (is_spelt_ || digits_.empty()) {
      const std::optional<std::string> product = whole_number(digits_, word.value);
      if (!product) finish();
      digits_ = product.value_or('1' + std::string(word.value, '0'));
    } else {
      const size_t thousands = digits_.size() - std::min<size_t>(digits_.size(), 3);
      const std::string sum =
          sum_of_digits(digits_.substr(0, thousands) + "000", digits_.substr(thousands) + std::string(word.value, '0'));
      digits_ = whole_number(sum).value_or(sum);
    }
    is_spelt_ = false;
    if (!word.mark.empty()) finish(word.mark);
  }

  std::vector<std::string> words_;
  std::string digits_;     // of the number so far
  bool is_spelt_ = false;  // digit by digit, so that more are only appended
  std::string_view sign_;
};

}  // namespace

std::vector<std::string> with_numbers_in_digits(std::span<const std::string_view> words) {
  std::vector<std::string_view> plain = {""};
  for (size_t i = 0; i < words.size(); ++i) {
    const NumberWord before = number_word(plain.back());
    const bool adds_half = i + 2 < words.size() && words[i] == "and" && words[i + 1] == "a" && words[i + 2] == "half" &&
                           before.mark.empty() && before.kind >= NumberKind::zero && before.kind <= NumberKind::scale;
    adds_half ? plain.insert(plain.end(), {"point", "five"}) : plain.insert(plain.end(), words[i]);
    i += adds_half ? 2 : 0;
  }
  plain.emplace_back();
  NumberWriter writer;
  for (size_t i = 1; i + 1 < plain.size(); ++i) i += writer.take(plain[i - 1], plain[i], plain[i + 1]) ? 1 : 0;
  return writer.result();
}

}  // namespace ds::data
