#include "stages/views/grouping.h"

#include "core/base/direct_cache.h"
#include "core/base/group_equal.h"
#include "stages/merge_equal.h"

namespace perfmill {
namespace {

uint64_t hash_of(uint64_t hash, const KeyValue& value) {
  return hash_combine(hash_combine(hash, uint64_t{raw(value.text)} << 32 | raw(value.scope)), value.number);
}

uint64_t hash_of(const Entry& entry) {
  return hash_combine(hash_combine(entry.event, entry.context), entry.frame_class);
}

void take_earliest(Entry& entry, const Entry& from) {
  std::tie(entry.first_time, entry.source, entry.row, entry.frame) =
      std::tie(from.first_time, from.source, from.row, from.frame);
}

bool is_same_key(const Entry& left, const Entry& right) {
  return left.frame_class == right.frame_class && left.context == right.context && left.event == right.event;
}

}  // namespace

// One worker's share of the entries.
class Grouping::Accumulator {
 public:
  explicit Accumulator(const Grouping& grouping) : grouping_(grouping) {
    // Address space only, which spares copying as it grows.
    entries.reserve(std::min(grouping.rows_.size(), grouping.frame_classes_.size()) / worker_count());
  }

  void add_row(uint32_t index) {
    const Row& row = grouping_.rows_[index];
    Entry visit{.children = row.period,
                .first_time = row.first.time,
                .source = &row,
                .row = index,
                .event = row.event,
                .context = grouping_.contexts_[index]};
    Entry& own = entries[add_visit(visit, row.own_frame())];
    own.period += row.period;
    own.samples += row.samples;
    if (grouping_.options_.rare_sums) add_rare_sums(row, *own.rare);
    if (grouping_.options_.children)
      for (const FrameId frame : row.stack()) add_visit(visit, frame);
  }

  // With many frames, each new one is a chain of cache misses. They are started two rows apart.
  void prefetch_after(size_t index) const {
    const Selection& rows = grouping_.rows_;
    if (index + 4 >= rows.size()) return;
    const auto visited = [&](size_t ahead) {
      return rows[index + ahead].frames().first(grouping_.options_.children ? rows[index + ahead].frame_count
                                                                            : 1);
    };
    for (const FrameId frame : visited(4)) prefetch_line(&grouping_.frame_classes_[raw(frame)]);
    for (const FrameId frame : visited(2))
      index_.prefetch(hash_of({.event = rows[index + 2].event,
                               .context = grouping_.contexts_[index + 2],
                               .frame_class = grouping_.class_of(frame)}));
  }

  Buffer<Entry> entries;
  std::deque<RareSums> rare_sums;

 private:
  // No sum here can overflow, since none is more than its event's total.
  [[gnu::always_inline]] uint32_t add_visit(Entry& visit, FrameId frame) {
    visit.frame = frame;
    visit.frame_class = grouping_.class_of(frame);
    const uint32_t index = recent_.get(visit.event + 1, uint64_t{visit.context} << 32 | visit.frame_class,
                                       [&] { return find_or_add(visit); });
    // A recursive function counts once.
    if (std::exchange(last_rows_[index], visit.row) == visit.row) return index;
    Entry& entry = entries[index];
    entry.children += visit.children;
    ++entry.row_count;
    if (visit.first_time <= entry.first_time && visit.row != entry.row && grouping_.is_earlier(visit, entry))
      take_earliest(entry, visit);
    return index;
  }

  [[gnu::noinline]] uint32_t find_or_add(const Entry& visit) {
    return index_.find_or_add(
        hash_of(visit), [&](uint32_t index) { return is_same_key(entries[index], visit); },
        [&] {
          Entry& entry = entries.emplace_back(visit);
          entry.children = 0;
          if (grouping_.options_.rare_sums) entry.rare = &rare_sums.emplace_back();
          last_rows_.push_back(UINT32_MAX);
          return static_cast<uint32_t>(entries.size() - 1);
        });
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
  DirectCache<uint32_t, 14> recent_;
  HashIndex<uint32_t> index_;
  std::vector<uint32_t> last_rows_;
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
  constexpr size_t many_frames = 100'000;
  PerWorker<Accumulator> accumulators;
  for_each_block(rows_.size(), 2048, [&](size_t begin, size_t end) {
    Accumulator& accumulator = accumulators.local(*this);
    for (size_t index = begin; index < end; ++index) {
      if (index + 8 < rows_.size()) rows_.prefetch_row(index + 8);
      if (frame_classes_.size() > many_frames) accumulator.prefetch_after(index);
      accumulator.add_row(static_cast<uint32_t>(index));
    }
  });
  std::vector<Buffer<Entry>> parts;
  for (Accumulator* accumulator : accumulators.all()) {
    parts.push_back(std::move(accumulator->entries));
    rare_sums_.push_back(std::move(accumulator->rare_sums));
  }
  entries_ = merge_equal(
      std::move(parts), [](const Entry& entry) { return hash_of(entry); }, is_same_key,
      [&](Entry& sum, const Entry& part) { absorb(sum, part); });
}

// Inputs that were added together can have samples at the same moment; then content decides.
bool Grouping::is_earlier(const Entry& left, const Entry& right) const {
  if (left.first_time != right.first_time) return left.first_time < right.first_time;
  const Profile& profile = rows_.profile();
  const auto rank = [&](const Entry& entry) {
    const Row& row = *entry.source;
    const auto name = [&](Field field) {
      return profile.plan.fields.has(field) ? profile.text(static_cast<StringId>(profile.field(row, field)))
                                            : "";
    };
    const Frame& frame = profile.frame(entry.frame);
    return std::tuple(row.first, frame.mode, name(Field::thread_name), name(Field::process_name),
                      frame.is_inlined, profile.text(frame.symbol), frame.offset);
  };
  return rank(left) < rank(right);
}

void Grouping::absorb(Entry& sum, const Entry& part) const {
  sum.period += part.period;
  sum.samples += part.samples;
  sum.children += part.children;
  sum.row_count += part.row_count;
  if (is_earlier(part, sum)) take_earliest(sum, part);
  if (!sum.rare) return;
  for (size_t mode = 0; mode < sum.rare->period_by_mode.size(); ++mode)
    sum.rare->period_by_mode[mode] += part.rare->period_by_mode[mode];
  for (size_t slot = 0; slot < sum.rare->weights.size(); ++slot)
    add_checked(sum.rare->weights[slot], part.rare->weights[slot]);
}

}  // namespace perfmill
