#include "engine/metrics/scores.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "common/strings.h"

namespace ds {
namespace {

void pool(Figure& sum, const Figure& more) {
  sum.total += more.total;
  sum.count += more.count;
}

void pool(std::vector<Figure>& sums, const std::vector<Figure>& more) {
  for (const Figure& figure : more) {
    const auto same = std::find_if(sums.begin(), sums.end(), [&](const Figure& f) { return f.name == figure.name; });
    if (same == sums.end()) {
      sums.push_back(figure);
    } else {
      pool(*same, figure);
    }
  }
}

}  // namespace

double Figure::value() const { return count > 0 ? total / count : std::numeric_limits<double>::quiet_NaN(); }

Scores& Scores::operator+=(const Scores& other) {
  pool(errors, other.errors);
  pool(loss, other.loss);
  pool(others, other.others);
  utterances += other.utterances;
  capped += other.capped;
  skipped += other.skipped;
  finite = finite && other.finite;
  return *this;
}

const Figure* Scores::other(const std::string& name) const {
  const auto found = std::find_if(others.begin(), others.end(), [&](const Figure& f) { return f.name == name; });
  return found == others.end() ? nullptr : &*found;
}

std::string Scores::headline() const {
  std::vector<std::string> parts;
  parts.reserve(errors.size() + 2);
  for (const Figure& figure : errors)
    parts.push_back(fmt::format("{} {:.1f}%", ascii_upper(figure.name), figure.value()));
  if (const Figure* accuracy = other(kTeacherForcedAccuracy); accuracy != nullptr && accuracy->count > 0)
    parts.push_back(fmt::format("teacher-forced accuracy {:.1f}%", accuracy->value()));
  if (capped > 0) parts.push_back(fmt::format("{} of {} cut off at the length limit", capped, utterances));
  if (skipped > 0) parts.push_back(fmt::format("INCOMPLETE: {} skipped", counted(skipped, "row")));
  return fmt::format("{}", fmt::join(parts, "  "));
}

// Early on every word is wrong, so the other rates and then the loss break ties.
std::vector<double> standing(const Scores& scores, Criterion criterion) {
  std::vector<double> order;
  const auto add = [&order](double value) {
    order.push_back(std::isfinite(value) ? value : std::numeric_limits<double>::max());
  };
  const Figure* accuracy = scores.other(kTeacherForcedAccuracy);
  if (criterion == Criterion::loss) add(scores.loss.value());
  if (criterion == Criterion::accuracy && accuracy != nullptr) add(-accuracy->value());
  for (const Figure& figure : scores.errors) add(figure.value());
  add(scores.loss.value());
  return order;
}

}  // namespace ds
