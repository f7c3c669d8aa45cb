#include "stages/views/selection.h"

#include <absl/container/flat_hash_set.h>

#include <ranges>

#include "core/base/regex.h"
#include "core/base/text.h"

namespace perfmill {
namespace {

// A test on names, made once for every string. With nothing to test, it is false.
class NameTest {
 public:
  template <class Test>
  NameTest(const Profile& profile, bool is_set, const Test& test) {
    const StringTable& strings = profile.dictionary->strings;
    if (is_set)
      results_ = tabulate<uint8_t>(
          strings.size(), [&](size_t id) { return id != 0 && test(strings[static_cast<StringId>(id)]); });
  }

  bool is_set() const { return !results_.empty(); }
  bool operator()(StringId name) const { return is_set() && results_[raw(name)] != 0; }

 private:
  Buffer<uint8_t> results_;
};

NameTest one_of(const Profile& profile, const std::vector<std::string>& names) {
  const absl::flat_hash_set<std::string_view> set(names.begin(), names.end());
  return {profile, !names.empty(), [&](std::string_view name) { return set.contains(name); }};
}

NameTest matching(const Profile& profile, const std::string& pattern) {
  const Regex regex(pattern);
  return {profile, !pattern.empty(), [&](std::string_view name) { return regex.found_in(name); }};
}

// A cgroup stands for those below it too, as it does for the kernel's counters.
NameTest within(const Profile& profile, const std::vector<std::string>& cgroups) {
  absl::flat_hash_set<std::string_view> set;
  for (std::string_view cgroup : cgroups) {
    if (cgroup.starts_with('/')) cgroup.remove_prefix(1);
    if (cgroup.ends_with('/')) cgroup.remove_suffix(1);
    set.insert(cgroup);
  }
  return {profile, !cgroups.empty(), [&](std::string_view path) {
            if (path.starts_with('/')) path.remove_prefix(1);
            while (!set.contains(path) && !path.empty())
              path = path.substr(0, path.contains('/') ? path.rfind('/') : 0);
            return set.contains(path);
          }};
}

class RowJudge {
 public:
  RowJudge(const Profile& profile, const Filters& filters)
      : profile_(profile),
        filters_(filters),
        comms_(one_of(profile, filters.comms)),
        dsos_(one_of(profile, filters.dsos)),
        symbols_(one_of(profile, filters.symbols)),
        substring_(profile, !filters.symbol_substring.empty(),
                   [&](std::string_view name) { return name.contains(filters.symbol_substring); }),
        cgroups_(within(profile, filters.cgroups)),
        callee_cutters_(matching(profile, filters.ignore_callees)),
        parents_(matching(profile, filters.parent)),
        cpus_(filters.cpus.begin(), filters.cpus.end()),
        pids_(filters.pids.begin(), filters.pids.end()),
        tids_(filters.tids.begin(), filters.tids.end()) {
    for (const std::string_view symbol : filters.symbols)
      if (const auto offset =
              symbol.starts_with("0x") ? parse_number<uint64_t>(symbol.substr(2), 16) : std::nullopt)
        offsets_.insert(FileOffset{*offset});
    const auto& frames = profile.dictionary->frames;
    frame_is_shown_ =
        tabulate<uint8_t>(frames.size(), [&](size_t id) { return shows(frames[static_cast<FrameId>(id)]); });
  }

  bool counts(const Row& row) const {
    return allows(cpus_, row, Field::cpu) && (!filters_.hide_unresolved || is_resolved(row));
  }

  bool shows(const Row& row) const {
    const FrameId own = own_frame_after_cut(row);
    const bool is_branch = profile_.plan.fields.has(Field::branch_sample);
    return frame_is_shown_[raw(is_branch ? frame_in(row, Field::branch_sample) : own)] != 0 &&
           (!substring_.is_set() || substring_(profile_.frame(own).symbol)) &&
           allows(comms_, row, Field::comm) && allows(cgroups_, row, Field::cgroup) &&
           allows(pids_, row, Field::pid) && allows(tids_, row, Field::tid) &&
           (!filters_.socket ||
            static_cast<int32_t>(profile_.field(row, Field::socket)) == filters_.socket) &&
           (!filters_.only_with_parent || parent_of(row) != StringId::none);
  }

  StringId parent_of(const Row& row) const {
    for (const FrameId frame : row.stack())
      if (const StringId symbol = profile_.frame(frame).symbol; parents_(symbol)) return symbol;
    return StringId::none;
  }

  bool rewrites_stacks() const {
    return profile_.plan.stacks && (filters_.hide_unresolved || callee_cutters_.is_set());
  }

  void rewrite_stack(Row& row) const {
    const std::span<FrameId> frames = row.frames();
    frames[0] = own_frame_after_cut(row);
    size_t size = 1;
    for (const FrameId id : row.stack()) {
      const Frame& frame = profile_.frame(id);
      if (callee_cutters_(frame.symbol)) size = 1;
      if (frame.is_resolved() || !filters_.hide_unresolved) frames[size++] = id;
    }
    row.frame_count = static_cast<uint16_t>(size);
  }

 private:
  // The outermost function whose callees are ignored takes the sample as its own.
  FrameId own_frame_after_cut(const Row& row) const {
    if (!callee_cutters_.is_set()) return row.own_frame();
    for (const FrameId frame : row.stack() | std::views::reverse)
      if (callee_cutters_(profile_.frame(frame).symbol)) return frame;
    return row.own_frame();
  }

  // A branch's own frame is its target. In any other row, that one stands for the frames that it lacks.
  FrameId frame_in(const Row& row, Field field) const {
    return profile_.plan.fields.has(field) ? static_cast<FrameId>(profile_.field(row, field))
                                           : row.own_frame();
  }

  bool is_resolved(const Row& row) const {
    return std::ranges::all_of(
        std::array{row.own_frame(), frame_in(row, Field::branch_from), frame_in(row, Field::branch_sample)},
        [&](FrameId frame) { return profile_.frame(frame).is_resolved(); });
  }

  bool shows(const Frame& frame) const {
    if (is_guest(frame.mode) ? !filters_.shows_guests : !filters_.shows_host) return false;
    const DsoInfo& dso = profile_.dictionary->dsos[frame.dso];
    return (!dsos_.is_set() || dsos_(dso.name) || dsos_(dso.path)) &&
           (!symbols_.is_set() || symbols_(frame.symbol) ||
            (!frame.is_resolved() && offsets_.contains(frame.offset)));
  }

  bool allows(const NameTest& test, const Row& row, Field field) const {
    return !test.is_set() || test(static_cast<StringId>(profile_.field(row, field)));
  }
  bool allows(const absl::flat_hash_set<int32_t>& numbers, const Row& row, Field field) const {
    return numbers.empty() || numbers.contains(static_cast<int32_t>(profile_.field(row, field)));
  }

  const Profile& profile_;
  const Filters& filters_;
  NameTest comms_, dsos_, symbols_, substring_, cgroups_, callee_cutters_, parents_;
  absl::flat_hash_set<int32_t> cpus_, pids_, tids_;
  absl::flat_hash_set<FileOffset> offsets_;
  Buffer<uint8_t> frame_is_shown_;
};

}  // namespace

void Filters::add_needs(Plan& plan) const {
  if (!comms.empty()) plan.fields.add({Field::comm});
  if (!cgroups.empty()) plan.require(Field::cgroup);
  if (!pids.empty()) plan.fields.add({Field::pid});
  if (!tids.empty()) plan.fields.add({Field::tid});
  if (!comms.empty() || !pids.empty() || !tids.empty())
    plan.stacks_only_of = std::make_shared<ThreadChoice>(
        ThreadChoice{{std::from_range, comms}, {std::from_range, pids}, {std::from_range, tids}});
  if (!cpus.empty() || socket) plan.require(Field::cpu);
  if (socket) plan.fields.add({Field::socket});
  if (!symbols.empty()) plan.own_frame.add({FrameDetail::unresolved_offsets});
  if (!symbols.empty() || !symbol_substring.empty() || hide_unresolved)
    plan.own_frame.add({FrameDetail::symbols});
  if (plan.unit == SampleUnit::branch && (!dsos.empty() || !symbols.empty() || hide_unresolved)) {
    plan.fields.add({Field::branch_sample});
    if (hide_unresolved) plan.fields.add({Field::branch_from});
    plan.field_frames.add(plan.own_frame);
  }
  if (!ignore_callees.empty() || !parent.empty()) plan.stacks = true;
  if (!ignore_callees.empty() || !parent.empty() || hide_unresolved)
    plan.stack_frames.add({FrameDetail::symbols});
  if (!ignore_callees.empty()) plan.stack_frames.add(plan.own_frame);
}

Selection::Selection(const Profile& profile, const Filters& filters)
    : counted(profile.events.size()), shown(profile.events.size()), profile_(profile) {
  struct Local {
    explicit Local(size_t events) : counted(events), shown(events) {}
    std::vector<Totals> counted, shown;
    uint64_t hidden_guest_samples = 0;
    RowStore rewritten;
  };
  const RowJudge judge(profile, filters);
  const std::span<const Row* const> all = profile.rows();
  PerWorker<Local> locals;
  rows_ = gather_blocks<const Row*>(all.size(), [&](size_t begin, size_t end, Buffer<const Row*>& kept) {
    Local& local = locals.local(profile.events.size());
    for (size_t index = begin; index < end; ++index) {
      if (index + 16 < end) prefetch_lines(all[index + 16], 2);
      const Row& row = *all[index];
      if (!judge.counts(row)) continue;
      local.counted[row.event].add({row.period, row.samples});
      if (!judge.shows(row)) {
        if (!filters.shows_guests && is_guest(profile.frame(row.own_frame()).mode))
          local.hidden_guest_samples += row.samples;
        continue;
      }
      local.shown[row.event].add({row.period, row.samples});
      kept.push_back(&row);
    }
  });
  if (!filters.parent.empty())
    parents_ = tabulate<StringId>(size(), [&](size_t index) { return judge.parent_of(*rows_[index]); });
  // Last, since a parent may be among the frames that go.
  for_each_index(judge.rewrites_stacks() ? size() : 0, 8192, [&](size_t index) {
    Row* copy = locals.local(profile.events.size()).rewritten.copy(*rows_[index]);
    judge.rewrite_stack(*copy);
    rows_[index] = copy;
  });

  for (Local* local : locals.all()) {
    rewritten_.adopt_memory(local->rewritten);
    hidden_guest_samples += local->hidden_guest_samples;
    for (size_t event = 0; event < counted.size(); ++event) {
      counted[event].add(local->counted[event]);
      shown[event].add(local->shown[event]);
    }
  }
}

}  // namespace perfmill
