// A checksum stops damage, but not a file that was made wrongly, so every index is checked too.
#include <ranges>

#include "core/profile/frame_batch.h"
#include "core/profile/stored_format.h"

namespace perfmill {

struct StoredProfile::Content {
  std::shared_ptr<const MappedFile> file;
  std::vector<StoredBlock> blocks;
  StoredDescription description;
};

namespace {

template <class Items>
const auto& checked_at(const Items& items, uint64_t index) {
  if (index >= items.size()) fail_as_damaged("an index is out of range");
  return items[index];
}

template <class Enum>
Enum checked_enum(uint64_t value, Enum last) {
  if (value > raw(last)) fail_as_damaged("a value is out of range");
  return static_cast<Enum>(value);
}

void check_description(const StoredDescription& description) {
  const Plan& plan = description.plan;
  checked_enum(raw(plan.unit), SampleUnit::sample_and_branch);
  checked_enum(raw(plan.inlines), Inlines::all_stacks);
  if (plan.fields.bits >> field_infos.size() != 0 || plan.time_quantum == 0 ||
      (plan.unit == SampleUnit::sample_and_branch && !plan.fields.has(Field::branch_flags)))
    fail_as_damaged("its plan is impossible");
  if (description.events.empty() || description.inputs.empty())
    fail_as_damaged("it lists no event or no input");
  for (size_t event = 0; event < description.events.size(); ++event)
    if (const size_t size = description.events[event].group_size)
      checked_at(description.events, event + size - 1);
  for (const InputInfo& input : description.inputs) {
    checked_enum(std::max(raw(input.shadow_stats.aggregation), raw(input.shadow_stats.recorded)),
                 Aggregation::finest);
    for (const uint32_t event : input.shadow_stats.events) checked_at(description.events, event);
  }
}

// The columns of a block, each read in order.
class ColumnReader {
 public:
  ColumnReader(const StoredBlock& block, size_t width)
      : columns_(decode_columns(block.unpack(), width)), places_(width) {}
  uint64_t next(size_t column) { return checked_at(columns_[column], places_[column]++); }

 private:
  Columns columns_;
  std::vector<size_t> places_;
};

class ProfileLoader {
 public:
  ProfileLoader(std::span<const StoredBlock> blocks, const StoredDescription& description, Profile& profile)
      : blocks_(blocks),
        kept_(description.plan),
        plan_(profile.plan),
        profile_(profile),
        dictionary_(*profile.dictionary),
        fields_(plan_.fields.list()) {}

  std::vector<RowStore> load() {
    load_strings();
    if (plan_.counts) load_counts();
    if (!plan_.samples) return {};
    load_dsos();
    load_frames();
    load_contexts();
    PerWorker<Hist> hists;
    for_each_block_of(BlockKind::rows, [&](const StoredBlock& block) { load_rows(block, hists.local()); });
    std::vector<RowStore> parts;
    for (Hist* hist : hists.all()) parts.push_back(std::move(*hist).take_rows());
    return parts;
  }

 private:
  struct Context {
    Moment first;
    uint32_t event;
    bool is_wanted;
    bool is_unwound;
    uint64_t weight;
  };

  // A stored frame as one use of it needs it, interned when it is first met.
  struct FrameUse {
    FrameDetail detail;
    std::vector<std::atomic<uint32_t>> ids_plus_one;
    bool is_stand_in = false;

    Frame applied_to(Frame frame) const {
      frame.is_stand_in = is_stand_in;
      return detail.applied_to(frame);
    }
  };

  size_t count_of(BlockKind kind) const {
    size_t count = 0;
    for (const StoredBlock& block : blocks_) count += block.kind == kind ? block.item_count : 0;
    return count;
  }

  void for_each_block_of(BlockKind kind, absl::FunctionRef<void(const StoredBlock&)> load_block) const {
    for_each_index(blocks_.size(), 1, [&](size_t index) {
      if (blocks_[index].kind == kind) load_block(blocks_[index]);
    });
  }

  template <class Item, class Read>
  Buffer<Item> load_table(BlockKind kind, size_t width, const Read& read) const {
    Buffer<Item> items(count_of(kind));
    for_each_block_of(kind, [&](const StoredBlock& block) {
      ColumnReader in(block, width);
      Item previous{};
      for (size_t index = block.first_item; index < size_t{block.first_item} + block.item_count; ++index)
        items[index] = previous = read(in, previous, index);
    });
    return items;
  }

  StringId string(uint64_t number) const { return checked_at(strings_, number); }

  void load_strings() {
    strings_.resize(count_of(BlockKind::strings));
    for_each_block_of(BlockKind::strings, [&](const StoredBlock& block) {
      const std::string message = block.unpack();
      const std::vector<std::string_view> texts = decode_strings(message);
      for (size_t index = 0; index < block.item_count; ++index)
        strings_[block.first_item + index] = dictionary_.strings.intern(checked_at(texts, index));
    });
  }

  void load_dsos() {
    using namespace dso_column;
    dsos_ = load_table<DsoId>(BlockKind::dsos, count, [&](ColumnReader& in, DsoId, size_t) {
      return dictionary_.dsos.intern({checked_enum(in.next(kind), DsoKind::ksymbol), string(in.next(name)),
                                      string(in.next(path)), string(in.next(build_id)),
                                      string(in.next(problem))});
    });
  }

  void load_frames() {
    using namespace frame_column;
    frames_ =
        load_table<Frame>(BlockKind::frames, count, [&](ColumnReader& in, const Frame& previous, size_t) {
          const auto next_32 = [&](size_t column) { return static_cast<uint32_t>(in.next(column)); };
          const uint64_t offset = raw(previous.offset) + in.next(offset_step);
          const uint64_t address = offset + in.next(address_beyond_offset);
          const uint64_t bits = in.next(flags);
          return Frame{FileOffset{offset},
                       Address{(bits & has_address) != 0 ? address : 0},
                       checked_at(dsos_, in.next(dso)),
                       string(in.next(symbol)),
                       next_32(overload),
                       next_32(symbol_offset),
                       next_32(symbol_size),
                       string(in.next(file)),
                       next_32(line),
                       checked_enum(bits & mode_mask, CpuMode::guest_user),
                       (bits & is_inlined) != 0,
                       (bits & is_stand_in) != 0};
        });
    own_ = {plan_.own_frame, std::vector<std::atomic<uint32_t>>(frames_.size())};
    in_stack_ = {plan_.stack_frames, std::vector<std::atomic<uint32_t>>(plan_.stacks ? frames_.size() : 0)};
    in_field_ = {plan_.field_frames, std::vector<std::atomic<uint32_t>>(frames_.size())};
    has_stand_ins_ = plan_.stacks && std::ranges::any_of(frames_, &Frame::is_stand_in);
    as_stand_in_ = {plan_.stack_frames,
                    std::vector<std::atomic<uint32_t>>(has_stand_ins_ ? frames_.size() : 0), true};
    for_each_block(in_stack_.ids_plus_one.size(), 16384,
                   [&](size_t begin, size_t end) { intern_stack_frames(begin, end); });
  }

  // Nearly all will be wanted, and one after another their cache misses can overlap.
  void intern_stack_frames(size_t begin, size_t end) {
    constexpr size_t batch = 64;
    FrameBatch frames(dictionary_.frames);
    std::array<FrameId, batch> ids{};
    for (; begin < end; begin += batch) {
      const size_t size = std::min(batch, end - begin);
      for (size_t place = 0; place < size; ++place)
        frames.add(in_stack_.applied_to(frames_[begin + place]), ids[place]);
      frames.intern_all();
      for (size_t place = 0; place < size; ++place)
        in_stack_.ids_plus_one[begin + place].store(raw(ids[place]) + 1, std::memory_order_relaxed);
    }
  }

  FrameId frame_id(FrameUse& use, uint64_t number) {
    const uint32_t known = checked_at(use.ids_plus_one, number).load(std::memory_order_acquire);
    if (known != 0) [[likely]]
      return FrameId{known - 1};
    const FrameId id = dictionary_.frames.intern(use.applied_to(frames_[number]));
    use.ids_plus_one[number].store(raw(id) + 1, std::memory_order_release);
    return id;
  }

  void load_contexts() {
    using namespace context_column;
    context_fields_.resize(count_of(BlockKind::contexts) * fields_.size());
    const std::vector<Field> kept_fields = kept_.fields.list();
    contexts_ = load_table<Context>(
        BlockKind::contexts, fields + kept_fields.size(),
        [&](ColumnReader& in, const Context& previous, size_t index) {
          Context context{{Timestamp{raw(previous.first.time) + in.next(first_time)},
                           StreamPosition{in.next(first_position)}},
                          static_cast<uint32_t>(in.next(event)),
                          true};
          context.is_unwound = checked_at(profile_.events, context.event).attr.has_user_stack();
          uint64_t* wanted = context_fields_.data() + index * fields_.size();
          for (size_t place = 0; place < kept_fields.size(); ++place) {
            const Field field = kept_fields[place];
            const uint64_t value = in.next(fields + place);
            if (field == Field::weight) context.weight = value;
            if (field == Field::unwound) context.is_unwound = value != 0;
            if (field == Field::branch_flags && plan_.unit != SampleUnit::sample_and_branch)
              context.is_wanted = (value != not_a_branch) == (plan_.unit == SampleUnit::branch);
            if (plan_.fields.has(field)) *wanted++ = field_value(field, value);
          }
          // It is the last field, and the only one that can be made up for.
          if (plan_.fields.has(Field::unwound) && !kept_.fields.has(Field::unwound))
            *wanted = context.is_unwound ? 1 : 0;
          return context;
        });
  }

  uint64_t field_value(Field field, uint64_t stored) {
    if (info_of(field).kind == FieldKind::string) return raw(string(stored));
    if (info_of(field).kind == FieldKind::frame) return raw(frame_id(in_field_, stored));
    return field == Field::time ? stored / plan_.time_quantum * plan_.time_quantum : stored;
  }

  void load_rows(const StoredBlock& block, Hist& hist) {
    using namespace row_column;
    ColumnReader in(block, count);
    HistWriter writer;
    std::vector<uint32_t> frames;
    uint64_t number = 0;
    for (size_t index = 0; index < block.item_count; ++index) {
      const uint64_t shared = in.next(shared_frames);
      const uint64_t added = in.next(new_frames);
      if (shared > frames.size() || added > Row::max_frames - shared || shared + added == 0)
        fail_as_damaged("a stack is malformed");
      const uint32_t replaced = shared < frames.size() ? frames[shared] : 0;
      frames.resize(shared);
      if (added > 0) frames.push_back(replaced + static_cast<uint32_t>(in.next(first_new_frame)));
      while (frames.size() < shared + added)
        frames.push_back(static_cast<uint32_t>(in.next(other_new_frames)));

      number = static_cast<uint32_t>(in.next(context) + (added == 0 ? number : 0));
      const Context& shared_part = checked_at(contexts_, number);
      Row& row = writer.start(fields_.size());
      row.samples = in.next(samples);
      const bool is_weighted = plan_.unit == SampleUnit::memory_access;
      const uint64_t per_sample = in.next(period_per_sample);
      const uint64_t rest = in.next(period_rest);
      if (row.samples == 0 ||
          __builtin_mul_overflow(
              row.samples, is_weighted ? std::max<uint64_t>(shared_part.weight, 1) : per_sample, &row.period))
        fail_as_damaged("a period is impossible");
      add_checked(row.period, is_weighted ? 0 : rest);
      if (!shared_part.is_wanted) continue;
      row.event = shared_part.event;
      row.first = shared_part.first;
      std::copy_n(context_fields_.data() + number * fields_.size(), fields_.size(), row.fields().data());
      fill_frames(row, frames, shared_part.is_unwound);
      if (writer.finish(row)) writer.flush(hist);
    }
    writer.flush(hist);
  }

  // `stored` runs from the outermost caller to the sample's own frame.
  void fill_frames(Row& row, std::span<const uint32_t> stored, bool is_unwound) {
    FrameId* const first = row.frames().data();
    FrameId* next = first;
    *next++ = frame_id(own_, stored.back());
    const std::span<const uint32_t> stack = stored.first(plan_.stacks ? stored.size() - 1 : 0);
    const bool keeps_inlines =
        (plan_.has_inlines(false) || !kept_.has_inlines(false)) && (!is_unwound || plan_.has_inlines(true));
    if (plan_.max_stack == kept_.max_stack && keeps_inlines && !has_stand_ins_) {
      for (const uint32_t frame : stack | std::views::reverse) *next++ = frame_id(in_stack_, frame);
    } else {
      next = copy_wanted_frames(stack, is_unwound, next);
    }
    row.frame_count = static_cast<uint16_t>(next - first);
  }

  // A stand-in comes before the frame that it replaces when inlined calls are not shown.
  FrameId* copy_wanted_frames(std::span<const uint32_t> stack, bool is_unwound, FrameId* next) {
    // As when it was recorded, an unwound stack has the limit once for each of its two parts.
    std::array<size_t, 2> depths{};
    for (size_t place = stack.size(); place-- > 0;) {
      const FrameId id = frame_id(in_stack_, stack[place]);
      const Frame& frame = frames_[stack[place]];
      const bool is_in_dump = is_unwound && frame.mode == CpuMode::user;
      const bool shows_inlines = plan_.has_inlines(is_in_dump);
      size_t& depth = depths[is_in_dump ? 1 : 0];
      if (depth == plan_.max_stack || (frame.is_inlined && !shows_inlines)) continue;
      if (!frame.is_stand_in || !shows_inlines) {
        *next++ = id;
        depth += frame.is_inlined ? 0 : 1;
        place -= frame.is_stand_in && place > 0 ? 1 : 0;
      } else if (plan_.stand_ins && place > 0 && id != frame_id(in_stack_, stack[place - 1])) {
        // With less detail it may no longer differ, and is then left out.
        *next++ = frame_id(as_stand_in_, stack[place]);
      }
    }
    return next;
  }

  void load_counts() {
    using namespace count_column;
    struct Line {
      uint64_t input;
      CountRow row;
    };
    const auto lines = load_table<Line>(BlockKind::counts, count, [&](ColumnReader& in, const Line&, size_t) {
      const auto place = [&](size_t column) { return static_cast<int32_t>(in.next(column) - 1); };
      return Line{in.next(input),
                  {{static_cast<uint32_t>(in.next(interval)),
                    static_cast<uint32_t>(in.next(event)),
                    {{place(socket), place(die), place(core), place(node)},
                     place(cpu),
                     Tid{place(tid)},
                     string(in.next(comm))}},
                   {in.next(value), in.next(enabled), in.next(running), in.next(members)}}};
    });
    for (InputInfo& each : profile_.inputs) choose_aggregation(each.shadow_stats, plan_.aggregation);
    std::vector<CountTable> sums(profile_.inputs.size());
    for (auto [number, row] : lines) {
      checked_at(profile_.events, row.key.event);
      row.key.aggregate =
          row.key.aggregate.within(checked_at(profile_.inputs, number).shadow_stats.aggregation);
      sums[number].add(row.key, row.count);
    }
    for (auto [each, sum] : std::views::zip(profile_.inputs, sums))
      each.shadow_stats.counts = std::move(sum).take_rows();
  }

  std::span<const StoredBlock> blocks_;
  const Plan& kept_;
  const Plan& plan_;
  Profile& profile_;
  Dictionary& dictionary_;
  const std::vector<Field> fields_;
  Buffer<StringId> strings_;
  Buffer<DsoId> dsos_;
  Buffer<Frame> frames_;
  FrameUse own_, in_stack_, in_field_, as_stand_in_;
  bool has_stand_ins_ = false;
  Buffer<Context> contexts_;
  Buffer<uint64_t> context_fields_;
};

}  // namespace

StoredProfile::StoredProfile(std::shared_ptr<const MappedFile> file) : content_(std::make_unique<Content>()) {
  content_->blocks = list_stored_blocks(file->bytes());
  content_->file = std::move(file);
  if (content_->blocks.empty() || content_->blocks.front().kind != BlockKind::description)
    fail_as_damaged("it has no description");
  content_->description = decode_description(content_->blocks.front().unpack());
  check_description(content_->description);
}

StoredProfile::StoredProfile(StoredProfile&&) noexcept = default;
StoredProfile& StoredProfile::operator=(StoredProfile&&) noexcept = default;
StoredProfile::~StoredProfile() = default;

const Plan& StoredProfile::plan() const { return content_->description.plan; }
const std::vector<EventInfo>& StoredProfile::events() const { return content_->description.events; }
const std::vector<InputInfo>& StoredProfile::inputs() const { return content_->description.inputs; }

bool StoredProfile::has_counts() const { return std::ranges::any_of(inputs(), &InputInfo::has_counts); }

bool StoredProfile::has_rows() const {
  return std::ranges::any_of(content_->blocks, [](const StoredBlock& block) {
    return block.kind == BlockKind::rows && block.item_count > 0;
  });
}

std::pair<Profile, std::vector<RowStore>> StoredProfile::load(const Plan& plan,
                                                              const std::shared_ptr<Dictionary>& dictionary,
                                                              bool demangled) const {
  const StoredDescription& description = content_->description;
  // What it did not keep of its samples is no loss if it has none.
  check_stored_plan(description.plan, has_rows() ? plan : Plan{.samples = false, .tasks = plan.tasks});
  if (has_rows() && plan.names_symbols() && demangled != description.is_demangled)
    fail("its names were stored {} --no-demangle, and can only be read so", demangled ? "with" : "without");
  Profile profile{dictionary, plan, description.events, description.inputs};
  std::vector<RowStore> parts = ProfileLoader(content_->blocks, description, profile).load();
  return {std::move(profile), std::move(parts)};
}

}  // namespace perfmill
