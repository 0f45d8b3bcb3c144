// sclite's alternatives in a reference: "i { um / uh / @ } think". They may nest, and @ is no word at all.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace ds {

// The reading of the reference that has the fewest word errors against the hypothesis and, of those, the fewest
// substitutions. `as_scored` gives the words between the marks the form that the hypothesis has already. Nothing if the
// braces do not pair up. Single spaces part words and marks.
std::optional<std::string> best_reading(std::string_view reference, std::string_view hypothesis,
                                        const std::function<std::string(std::string_view)>& as_scored);

}  // namespace ds
