#include "stages/views/lines_with_graphs.h"

namespace perfmill {

void write_lines_with_graphs(std::span<const Entry* const> entries, CallGraphs& graphs, Output& out,
                             AppendLine append_line) {
  const auto write_pieces = [&](std::span<const size_t> starts, Output* direct = nullptr) {
    produce_in_order(
        starts.size() - 1,
        [&](size_t piece, std::string& text) {
          for (size_t line = starts[piece]; line < starts[piece + 1]; ++line) append_line(line, text, direct);
        },
        [&](std::string_view text) { out.write(text); });
  };
  graphs.in_batches(entries, [&](size_t begin, size_t end) {
    // Pieces of about equal size: a graph may be as long as thousands of plain lines.
    constexpr size_t lines_per_piece = 1024;
    std::vector<size_t> starts{begin};
    for (size_t line = begin, weight = 0; line < end; ++line) {
      const bool has_tree = graphs.tree(line) != nullptr;
      if (has_tree && graphs.is_long(*entries[line])) {
        starts.push_back(line);
        write_pieces(std::exchange(starts, {line + 1}));
        write_pieces(std::array{line, line + 1}, &out);
        continue;
      }
      weight += has_tree ? 16 + entries[line]->row_count : 1;
      if (weight >= lines_per_piece || line + 1 == end) {
        starts.push_back(line + 1);
        weight = 0;
      }
    }
    write_pieces(starts);
  });
}

}  // namespace perfmill
