// For items that are each too large to share, such as whole recordings.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/runner/message.h"

namespace ds {

// The ranks take one of `count` items each, and exchange the results before they take more. Every rank then gets
// on_result(index, work(index)) for each item in order, or on_failure(index, text) where work() threw. A lack of memory
// is no item's fault, and ends it all. Results must be fit for a Message.
template <class Work, class OnResult, class OnFailure>
void in_rounds(Communicator& ranks, int64_t count, const Work& work, const OnResult& on_result,
               const OnFailure& on_failure) {
  using Result = decltype(work(count));
  for (int64_t first = 0; first < count; first += ranks.size()) {
    Result mine{};
    std::string failure;
    try {
      if (first + ranks.rank() < count) mine = work(first + ranks.rank());
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error& error) {
      failure = error.what();
    }
    std::vector<Message> of_rank = Message().put(failure).put(mine).exchange(ranks);
    for (int64_t index = first; index < count && index < first + ranks.size(); ++index) {
      Message& message = of_rank[index - first];
      if (const auto text = message.take<std::string>(); text.empty()) {
        on_result(index, message.take<Result>());
      } else {
        on_failure(index, text);
      }
    }
  }
}

}  // namespace ds
