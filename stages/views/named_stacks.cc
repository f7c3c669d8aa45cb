#include "stages/views/named_stacks.h"

#include "core/base/group_equal.h"
#include "core/base/text.h"
#include "stages/views/jit_names.h"

namespace perfmill {

void NamedStacks::add_needs(Plan& plan) {
  plan.fields.add({Field::comm});
  plan.stacks = true;
  plan.own_frame.add({FrameDetail::symbols});
  plan.stack_frames.add({FrameDetail::symbols});
}

NamedStacks::NamedStacks(const Selection& rows, const std::vector<bool>& events, JitNames jit_names)
    : rows_(rows) {
  const bool wants_all = !std::ranges::contains(events, false);
  indices_ = gather<uint32_t>(
      rows.size(), [&](size_t index) { return wants_all || events[rows[index].event]; }, std::identity{});
  Dictionary& dictionary = *profile().dictionary;
  names_ = tabulate<StringId>(dictionary.frames.size(), [&](size_t index) {
    const Frame& frame = dictionary.frames[static_cast<FrameId>(index)];
    const std::string_view text =
        frame.is_resolved() ? dictionary.strings[frame.symbol] : dictionary.dso_name(frame);
    if (frame.is_resolved() && jit_names == JitNames::lasting &&
        kind(static_cast<FrameId>(index)) == FrameKind::jit)
      return dictionary.strings.intern(printable(lasting_jit_name(text)));
    if (frame.is_resolved() && is_plain_text(text)) return frame.symbol;
    // The pid in "[JIT] tid 123" would split what is one place to a reader.
    if (!frame.is_resolved() && text.starts_with('['))
      return dictionary.strings.intern(printable(text.substr(0, text.find(" tid "))));
    return dictionary.strings.intern(frame.is_resolved() ? printable(text) : '[' + printable(text) + ']');
  });
  const auto identity = [&](size_t index) {
    return uint64_t{raw(names_[index])} << 8 | raw(kind(static_cast<FrameId>(index)));
  };
  classes_ = classify(
      names_.size(), [&](size_t index) { return hash_combine(0, identity(index)); },
      [&](size_t left, size_t right) { return identity(left) == identity(right); });
}

FrameKind NamedStacks::kind(FrameId id) const {
  const Frame& frame = profile().frame(id);
  if (is_kernel(frame.mode)) return FrameKind::kernel;
  if (profile().dictionary->dsos[frame.dso].kind == DsoKind::jit ||
      profile().dictionary->dso_name(frame).starts_with("jitted-"))
    return FrameKind::jit;
  if (!frame.is_resolved()) return FrameKind::unresolved;
  return frame.is_inlined ? FrameKind::inlined : FrameKind::user;
}

}  // namespace perfmill
