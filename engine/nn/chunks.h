// For layers that look back only so far, and so can take a sequence in parts.
#pragma once

#include <vector>

#include "engine/core/context.h"

namespace ds {

// A frame sees its own chunk of `frames`, and `left` chunks before it. With no frames, it sees the whole sequence.
struct Chunking {
  int32_t frames = 0, left = 0;

  bool given() const { return frames > 0; }
  int32_t past_frames() const { return left * frames; }
  int32_t seen_frames() const { return past_frames() + frames; }
};

// Each chunk, after the frames that it sees, as a sequence of its own.
struct ChunkWindows {
  // The first `past` frames of a sequence are only seen.
  ChunkWindows(const Context& ctx, const Layout& sequences, Chunking chunking, int32_t past);

  LayoutPtr layout;
  std::vector<int32_t> rows;        // of the sequences, for each row of the windows
  std::vector<int32_t> chunk_rows;  // of the windows, for each frame of the chunks
  std::vector<RandomKey> keys;      // if the context has any
};

// The last rows of one sequence that comes in parts.
class RecentRows {
 public:
  // Those that it holds and then x, as one sequence. It goes on to hold the last `most` of them.
  Var followed_by(Context& ctx, const Var& x, int32_t most);

 private:
  Var held_;
};

}  // namespace ds
