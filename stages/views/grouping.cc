#include "stages/views/grouping.h"

#include "core/base/direct_cache.h"
#include "core/base/group_equal.h"
#include "core/base/word_sort.h"
#include "stages/merge_equal.h"

namespace perfmill {
namespace {

uint64_t hash_of(uint64_t hash, const KeyValue& value) {
  return hash_combine(hash_combine(hash, uint64_t{raw(value.text)} << 32 | raw(value.scope)), value.number);
}

uint64_t hash_of(uint32_t event, uint32_t context, uint32_t frame_class) {
  return hash_combine(hash_combine(event, context), frame_class);
}

uint64_t hash_of(const Entry& entry) { return hash_of(entry.event, entry.context, entry.frame_class); }

void take_earliest(Entry& entry, const Entry& from) {
  std::tie(entry.first_time, entry.source, entry.row, entry.frame) =
      std::tie(from.first_time, from.source, from.row, from.frame);
}

RareSums& writable_rare_sums(Entry& entry) { return static_cast<EntryWithRareSums&>(entry).rare; }

bool is_same_key(const Entry& left, const Entry& right) {
  return left.frame_class == right.frame_class && left.context == right.context && left.event == right.event;
}

}  // namespace

// One worker's share of the entries.
//
// Most classes of frame occur in one context only, and junk frames are numbered as they were met. So the
// first entry of a class is found through an array that all workers share, and only the others by hash.
class Grouping::Accumulator {
 public:
  struct Claim {
    Entry* entry;     // only for its owner to read
    uint32_t worker;  // from 1; 0 while nobody has claimed the class
  };

  Accumulator(Grouping& grouping, std::span<Claim> claims)
      : grouping_(grouping),
        claims_(claims),
        worker_(static_cast<uint32_t>(worker_index() + 1)),
        memory_(grouping.memory_.local()) {}

  // Neighbouring rows were sampled at about the same time, and share most of their callers. Those
  // entries stay open, and get the period of all the rows that passed meanwhile when they close.
  void add_rows(size_t begin, size_t end) {
    // Frames that never come back keep recent_ small, but their lookups are as cold.
    const bool is_cold = 2 * std::exchange(recent_misses_, 0) > end - begin || recent_.is_large();
    std::array<size_t, batch_rows> shared{};
    for (size_t first = begin; first < end; first += batch_rows) {
      const size_t count = std::min(batch_rows, end - first);
      for (size_t index = first; grouping_.options_.children && index < first + count; ++index)
        shared[index - first] = index > begin ? shared_callers(index) : 0;
      if (is_cold) prefetch_entries(first, std::span(shared).first(count));
      for (size_t index = first; index < first + count; ++index) {
        if (index + batch_rows + 4 < grouping_.rows_.size())
          grouping_.rows_.prefetch_row(index + batch_rows + 4);
        add_row(index, shared[index - first]);
      }
    }
    close_from(0);
  }

  Buffer<Entry*> claimed;
  Buffer<Entry*> others;

 private:
  static constexpr size_t batch_rows = 16;

  struct Open {
    Entry* entry;
    size_t depth;
  };

  static uint64_t recent_key(uint32_t context, FrameId frame) { return uint64_t{context} << 32 | raw(frame); }

  void add_row(size_t index, size_t shared) {
    const Row& row = grouping_.rows_[index];
    Entry visit{.first_time = row.first.time,
                .source = &row,
                .row = static_cast<uint32_t>(index),
                .event = row.event,
                .context = grouping_.contexts_[index]};
    if (grouping_.options_.children) enter_stack(visit, shared);
    Entry& own = entry_for(visit, row.own_frame());
    own.period += row.period;
    own.samples += row.samples;
    if (grouping_.options_.rare_sums) add_rare_sums(row, writable_rare_sums(own));
    if (own.is_open == 0) {
      own.children += row.period;
      ++own.row_count;
    }
    passed_period_ += row.period;
    ++passed_rows_;
  }

  // The steps of entry_for(), for the innermost frames that these rows do not share with the ones before.
  void prefetch_entries(size_t first, std::span<const size_t> shared) {
    constexpr size_t most_frames = 12;
    struct Lookup {
      uint32_t event;
      uint32_t context;
      FrameId frame;
    };
    std::array<Lookup, batch_rows * most_frames> lookups;
    const auto recent = recent_.table();
    size_t count = 0;
    for (size_t index = 0; index < shared.size(); ++index) {
      const Row& row = grouping_.rows_[first + index];
      const uint32_t context = grouping_.contexts_[first + index];
      const size_t frames = grouping_.options_.children ? row.frame_count - shared[index] : 1;
      for (const FrameId frame : row.frames().first(std::min(frames, most_frames))) {
        lookups[count++] = {row.event, context, frame};
        prefetch_line(&recent.slot(row.event + 1, recent_key(context, frame)));
        prefetch_line(&grouping_.frame_classes_[raw(frame)]);
      }
      // Where a sample is its function's first, is_earlier() chooses between these.
      if (frames > 1 && row.frames()[0] != row.frames()[1])
        for (const FrameId frame : row.frames().first(2))
          prefetch_line(&grouping_.rows_.profile().frame(frame).mode);
    }
    size_t miss_count = 0;
    for (const Lookup each : std::span(lookups).first(count)) {
      const auto& slot = recent.slot(each.event + 1, recent_key(each.context, each.frame));
      const bool is_known = slot.holds(each.event + 1, recent_key(each.context, each.frame));
      prefetch_line(is_known ? static_cast<const void*>(slot.value)
                             : &claims_[grouping_.class_of(each.frame)]);
      lookups[miss_count] = each;
      miss_count += is_known ? 0 : 1;
    }
    const std::span<const Lookup> misses = std::span(lookups).first(miss_count);
    const auto hash = [&](const Lookup& each) {
      return hash_of(each.event, each.context, grouping_.class_of(each.frame));
    };
    for (const Lookup& each : misses) index_.prefetch(hash(each));
    for (const Lookup& each : misses) {
      // Another worker's entry would be taken from under its hands.
      Claim& claim = claims_[grouping_.class_of(each.frame)];
      const bool is_own = std::atomic_ref(claim.worker).load(std::memory_order_relaxed) == worker_;
      prefetch_line(index_.likely_match(hash(each), is_own ? claim.entry : nullptr));
    }
  }

  // None if this row could be an entry's earliest where the one before is not.
  size_t shared_callers(size_t index) const {
    const Row& row = grouping_.rows_[index];
    const Row& before = grouping_.rows_[index - 1];
    if (row.event != before.event || grouping_.contexts_[index] != grouping_.contexts_[index - 1] ||
        row.first < before.first ||
        (row.first == before.first && !std::ranges::equal(row.fields(), before.fields())))
      return 0;
    return common_callers(row.stack(), before.stack());
  }

  // Sums wrap while an entry is open. No closed one can overflow, since none is more than its event's total.
  void enter_stack(Entry& visit, size_t shared) {
    close_from(shared);
    const std::span<const FrameId> stack = visit.source->stack();
    for (size_t depth = shared; depth < stack.size(); ++depth) {
      Entry& entry = entry_for(visit, stack[stack.size() - 1 - depth]);
      // A recursive function counts once.
      if (entry.is_open != 0) continue;
      entry.is_open = 1;
      entry.children -= passed_period_;
      entry.row_count -= passed_rows_;
      open_.push_back({&entry, depth});
    }
  }

  void close_from(size_t depth) {
    for (; !open_.empty() && open_.back().depth >= depth; open_.pop_back()) {
      Entry& entry = *open_.back().entry;
      entry.is_open = 0;
      entry.children += passed_period_;
      entry.row_count += passed_rows_;
    }
  }

  [[gnu::always_inline]] Entry& entry_for(Entry& visit, FrameId frame) {
    visit.frame = frame;
    Entry& entry =
        *recent_.get(visit.event + 1, recent_key(visit.context, frame), [&] { return find_or_add(visit); });
    if (visit.first_time <= entry.first_time && (visit.row != entry.row || frame != entry.frame) &&
        grouping_.is_earlier(visit, entry))
      take_earliest(entry, visit);
    return entry;
  }

  [[gnu::noinline]] Entry* find_or_add(Entry& visit) {
    ++recent_misses_;
    visit.frame_class = grouping_.class_of(visit.frame);
    Claim& claim = claims_[visit.frame_class];
    const std::atomic_ref owner(claim.worker);
    uint32_t worker = owner.load(std::memory_order_relaxed);
    if (worker == 0 && owner.compare_exchange_strong(worker, worker_, std::memory_order_relaxed)) {
      return claim.entry = claimed.emplace_back(add(visit));
    }
    if (worker == worker_ && is_same_key(*claim.entry, visit)) return claim.entry;
    return index_.find_or_add(
        hash_of(visit), [&](const Entry* entry) { return is_same_key(*entry, visit); },
        [&] { return others.emplace_back(add(visit)); });
  }

  Entry* add(const Entry& visit) {
    if (!grouping_.options_.rare_sums) return new (memory_.allocate(sizeof(Entry), cache_line)) Entry(visit);
    Entry* entry = new (memory_.allocate(sizeof(EntryWithRareSums), alignof(Entry))) EntryWithRareSums{visit};
    entry->has_rare = 1;
    return entry;
  }

  void add_rare_sums(const Row& row, RareSums& sums) const {
    const Profile& profile = grouping_.rows_.profile();
    sums.period_by_mode[raw(profile.frame(row.own_frame()).mode)] += row.period;
    size_t slot = 0;
    for (const Field field : {Field::weight, Field::instruction_latency, Field::pipeline_cycles})
      add_checked(sums.weights[slot++],
                  profile.plan.fields.has(field) ? profile.field(row, field) * row.samples : 0);
  }

  const Grouping& grouping_;
  const std::span<Claim> claims_;
  const uint32_t worker_;
  std::pmr::monotonic_buffer_resource& memory_;
  DirectCache<Entry*, 18> recent_;
  size_t recent_misses_ = 0;  // in the last block of rows
  HashIndex<Entry*> index_;
  std::vector<Open> open_;
  uint64_t passed_period_ = 0;
  uint32_t passed_rows_ = 0;
};

Grouping::Grouping(const Selection& rows, std::vector<const SortKey*> keys, Options options)
    : rows_(rows), options_(options) {
  const auto frame_keys =
      std::ranges::stable_partition(keys, [](const SortKey* key) { return !key->of_frame; });
  classify_frames({frame_keys.begin(), frame_keys.end()});
  classify_rows({keys.begin(), frame_keys.begin()});
  accumulate();
}

void Grouping::classify_frames(std::span<const SortKey* const> keys) {
  const size_t count = rows_.profile().dictionary->frames.size();
  if (keys.empty()) return frame_classes_.assign(count, 0);
  const Row no_row;
  const auto value = [&](const SortKey* key, size_t frame) {
    return key->value({.profile = rows_.profile(),
                       .row = no_row,
                       .frame = static_cast<FrameId>(frame),
                       .style = options_.style});
  };
  frame_classes_ = classify(
      count,
      [&](size_t frame) {
        uint64_t hash = 0;
        for (const SortKey* key : keys) hash = hash_of(hash, value(key, frame));
        return hash;
      },
      [&](size_t left, size_t right) {
        return std::ranges::all_of(keys,
                                   [&](const SortKey* key) { return value(key, left) == value(key, right); });
      },
      [&](size_t frame) { prefetch_line(&rows_.profile().frame(static_cast<FrameId>(frame)).dso); });
}

void Grouping::classify_rows(std::span<const SortKey* const> keys) {
  struct Local {
    DirectCache<uint32_t, 12> by_fields;
    std::vector<KeyValue> values;
  };
  const auto numbers = std::make_unique<StringTable>();
  PerWorker<Local> locals;
  contexts_.resize(rows_.size());
  for_each_block(rows_.size(), 4096, [&](size_t begin, size_t end) {
    Local& local = locals.local();
    for (size_t index = begin; index < end; ++index) {
      if (index + 16 < end) prefetch_line(rows_[index + 16].fields().data());
      const std::span<const uint64_t> fields = rows_[index].fields();
      const StringId parent = rows_.parent(index);
      const uint64_t identity =
          fields.size() == 1 ? fields[0] : hash_bytes(fields.data(), fields.size_bytes());
      contexts_[index] = local.by_fields.get(raw(parent) + 1, identity, [&] {
        local.values.clear();
        for (const SortKey* key : keys)
          local.values.push_back(key->value({rows_.profile(), rows_[index], {}, parent, 0, options_.style}));
        return raw(numbers->intern(
            {reinterpret_cast<const char*>(local.values.data()), local.values.size() * sizeof(KeyValue)}));
      });
    }
  });
}

void Grouping::accumulate() {
  auto claims = tabulate<Accumulator::Claim>(class_limit(), [](size_t) { return Accumulator::Claim{}; });
  PerWorker<Accumulator> accumulators;
  for_each_block(rows_.size(), 1024,
                 [&](size_t begin, size_t end) { accumulators.local(*this, claims).add_rows(begin, end); });

  std::vector<Buffer<Entry*>> parts;
  for (Accumulator* accumulator : accumulators.all()) parts.push_back(std::move(accumulator->others));
  Buffer<Entry*> others = merge_equal(
      std::move(parts), [](const Entry* entry) { return hash_of(*entry); },
      [](const Entry* left, const Entry* right) { return is_same_key(*left, *right); },
      [&](Entry* sum, const Entry* part) { absorb(*sum, *part); });
  for_each_index(others.size(), 4096, [&](size_t index) {
    Entry& claimed = *claims[others[index]->frame_class].entry;
    if (is_same_key(claimed, *others[index])) absorb(claimed, *std::exchange(others[index], nullptr));
  });
  parts = {gather<Entry*>(
      others.size(), [&](size_t index) { return others[index] != nullptr; },
      [&](size_t index) { return others[index]; })};
  for (Accumulator* accumulator : accumulators.all()) parts.push_back(std::move(accumulator->claimed));
  entries_ = joined(std::move(parts));
  if (std::ranges::count_if(rows_.shown, &Totals::samples) > 1)
    sort_by_words(entries_, [](const Entry* entry) { return std::array{uint64_t{entry->event}}; });
}

// Inputs that were added together can have samples at the same moment; then content decides.
bool Grouping::is_earlier(const Entry& left, const Entry& right) const {
  if (left.first_time != right.first_time) return left.first_time < right.first_time;
  if (left.source->first != right.source->first) return left.source->first < right.source->first;
  const Profile& profile = rows_.profile();
  const auto look = [&](const Entry& entry) {
    const Frame& frame = profile.frame(entry.frame);
    return std::tie(frame.mode, frame.is_inlined, frame.symbol, frame.offset);
  };
  if (std::ranges::equal(left.source->fields(), right.source->fields()) &&
      (left.frame == right.frame || look(left) == look(right)))
    return false;
  const auto rank = [&](const Entry& entry) {
    const Row& row = *entry.source;
    const auto name = [&](Field field) {
      return profile.plan.fields.has(field) ? profile.text(static_cast<StringId>(profile.field(row, field)))
                                            : "";
    };
    const Frame& frame = profile.frame(entry.frame);
    return std::tuple(frame.mode, name(Field::thread_name), name(Field::process_name), frame.is_inlined,
                      profile.text(frame.symbol), frame.offset);
  };
  return rank(left) < rank(right);
}

void Grouping::absorb(Entry& sum, const Entry& part) const {
  sum.period += part.period;
  sum.samples += part.samples;
  sum.children += part.children;
  sum.row_count += part.row_count;
  if (is_earlier(part, sum)) take_earliest(sum, part);
  const RareSums* added = rare_sums_of(part);
  if (!added) return;
  RareSums& rare = writable_rare_sums(sum);
  for (size_t mode = 0; mode < rare.period_by_mode.size(); ++mode)
    rare.period_by_mode[mode] += added->period_by_mode[mode];
  for (size_t slot = 0; slot < rare.weights.size(); ++slot)
    add_checked(rare.weights[slot], added->weights[slot]);
}

}  // namespace perfmill
