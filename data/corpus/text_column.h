#pragma once

#include <optional>
#include <vector>

#include "data/index/index_folder.h"

namespace ds::data {

// New texts for some rows, by their positions, and a remark on them.
class TextColumn {
 public:
  // Takes the rows in rising order.
  class Writer {
   public:
    explicit Writer(const WriteBytes& write) : write_(write) {}

    void add(int64_t position, std::string_view text);
    void finish(std::string_view remark = {});

   private:
    const WriteBytes& write_;
    std::string unwritten_;
    uint64_t bytes_ = 0;
    std::vector<uint64_t> ends_;
  };

  TextColumn() = default;
  explicit TextColumn(Blob written);

  // Leaves `text` as it is if that row has no new one.
  void replace(int64_t position, std::string_view& text) const;
  std::string_view remark() const { return remark_; }
  const Blob& blob() const { return blob_; }

 private:
  uint64_t end_of(int64_t position) const;

  Blob blob_;
  const char* ends_ = nullptr;
  int64_t rows_ = 0;
  std::string_view remark_;
};

}  // namespace ds::data
