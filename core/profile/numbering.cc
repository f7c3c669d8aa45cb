#include "core/profile/numbering.h"

namespace perfmill {

ProfileNumbering::ProfileNumbering(const Profile& profile, std::span<const Row* const> rows,
                                   std::span<const InputInfo> inputs)
    : strings(profile.dictionary->strings.size()),
      dsos(profile.dictionary->dsos.size()),
      frames(profile.dictionary->frames.size()) {
  const Dictionary& dictionary = *profile.dictionary;
  const std::vector<Field> fields = profile.plan.fields.list();
  const auto use_frame = [&](FrameId id) {
    if (frames.is_used(id)) return;
    frames.use(id);
    const Frame& frame = dictionary.frames[id];
    const DsoInfo& dso = dictionary.dsos[frame.dso];
    dsos.use(frame.dso);
    for (const StringId text :
         {frame.symbol, frame.source_file, dso.name, dso.path, dso.build_id, dso.problem})
      strings.use(text);
  };
  for_each_index(rows.size(), 4096, [&](size_t index) {
    if (index + 8 < rows.size()) prefetch_lines(rows[index + 8], 4);
    const Row& row = *rows[index];
    for (const FrameId frame : row.frames()) use_frame(frame);
    for (size_t place = 0; place < fields.size(); ++place) {
      if (info_of(fields[place]).kind == FieldKind::string)
        strings.use(static_cast<StringId>(row.fields()[place]));
      if (info_of(fields[place]).kind == FieldKind::frame)
        use_frame(static_cast<FrameId>(row.fields()[place]));
    }
  });
  for (const InputInfo& input : inputs)
    for (const CountRow& row : input.shadow_stats.counts) strings.use(row.key.aggregate.comm);

  strings.sort_by([&](StringId id) { return TextKey{dictionary.strings[id]}; });
  dsos.sort_by([&](DsoId id) {
    const DsoInfo& dso = dictionary.dsos[id];
    return std::array<uint64_t, 5>{strings.number(dso.name), strings.number(dso.path),
                                   strings.number(dso.build_id), strings.number(dso.problem), raw(dso.kind)};
  });
  frames.sort_by([&](FrameId id) {
    const Frame& frame = dictionary.frames[id];
    const auto pair = [](uint64_t high, uint64_t low) { return high << 32 | low; };
    // Named frames come first. They are the common ones, and small numbers store well.
    return std::array{
        pair(dsos.number(frame.dso) | (frame.is_resolved() ? 0 : 1U << 31), strings.number(frame.symbol)),
        raw(frame.offset),
        raw(frame.address),
        pair(frame.overload,
             (frame.is_stand_in ? 16U : 0U) + 2U * raw(frame.mode) + (frame.is_inlined ? 1 : 0)),
        pair(strings.number(frame.source_file), frame.source_line),
        pair(frame.symbol_offset, frame.symbol_size)};
  });
}

}  // namespace perfmill
