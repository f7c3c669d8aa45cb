// The call graphs under a report's rows.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "core/base/lazy.h"
#include "core/base/text.h"
#include "stages/views/call_graph_options.h"
#include "stages/views/call_tree.h"
#include "stages/views/grouping.h"

namespace perfmill {

class CallGraphs {
 public:
  // `totals` has each event's 100%.
  CallGraphs(const Grouping& grouping, const CallGraphOptions& options, std::span<const Totals> totals,
             KeyStyle style);

  // Calls `use(begin, end)` for consecutive ranges of `entries`, in which tree(index) may be called
  // from any thread. An entry may be null. The ranges keep memory in proportion to the profile.
  void in_batches(std::span<const Entry* const> entries, absl::FunctionRef<void(size_t, size_t)> use);
  bool has_tree(const Entry* entry) const;
  // Its children are in the order of printing. Null if there is nothing to show.
  const CallNode* tree(size_t index) const;
  // Whether its graph may be too long to hold as one text.
  bool is_long(const Entry& entry) const;

  const CallGraphOptions& options() const { return options_; }
  uint64_t least_period(uint32_t event) const;
  uint64_t whole_period(const Entry& entry) const {
    return grouping_.has_children() ? entry.children : entry.period;
  }
  // `append_text` gets the parts that come from the recording.
  void append_name(std::string& out, FrameId id,
                   void (&append_text)(std::string&, std::string_view) = append_printable) const;
  // Whether any of the frames that a tree shows as `id` belongs to the entry.
  bool stands_for(FrameId id, const Entry& entry) const;

 private:
  using Pieces = std::vector<Buffer<StackRun>>;  // by entry
  class TreeFinder;

  void list_stacks(uint64_t piece_count);
  void collect_pieces(const TreeFinder& trees, uint32_t event, size_t begin, size_t end, Pieces& found) const;
  CallNode build(const Entry& entry, size_t slot, std::span<Pieces* const> pieces, SubtreeMemo* memo) const;
  void sort_children(CallNode& node) const;

  const Grouping& grouping_;
  const Profile& profile_;
  CallGraphOptions options_;
  std::span<const Totals> totals_;
  KeyStyle style_;
  Direction direction_;
  Buffer<uint32_t> classes_;
  // Sorted. A branch, and a class of the grouping that it has besides that of the frame that stands for it.
  mutable Lazy<Buffer<std::pair<uint32_t, uint32_t>>> further_classes_;
  std::optional<StackList> stacks_;
  double unshared_part_ = 1;  // of all frames
  absl::flat_hash_map<size_t, CallNode> trees_;
  size_t last_tree_ = 0;  // spares the many small rows after it a search
};

}  // namespace perfmill
