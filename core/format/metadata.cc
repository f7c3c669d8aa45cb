#include "core/format/metadata.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"

namespace perfmill {

void Metadata::update_event(Cursor body) {
  enum class Update : uint64_t { unit, scale, name };
  const auto kind = body.read<Update>();
  const auto id = body.read<uint64_t>();
  // A pipe may have declared more since the last update.
  for (; updatable.size < events.size(); ++updatable.size)
    for (const uint64_t each : events[updatable.size].ids) updatable.by_id.emplace(each, updatable.size);
  const auto found = updatable.by_id.find(id);
  if (found == updatable.by_id.end()) return;
  RecordedEvent& event = events[found->second];
  if (kind == Update::unit) event.unit = body.take_text(body.remaining());
  if (kind == Update::name) event.name = body.take_text(body.remaining());
  if (kind == Update::scale && std::isnormal(body.peek<double>(0))) event.scale = body.peek<double>(0);
}

EventIndex::EventIndex(const Metadata& metadata) {
  for (const RecordedEvent& event : metadata.events) {
    for (const uint64_t id : event.ids) ids_[id] = static_cast<uint32_t>(layouts_.size());
    layouts_.emplace_back(event.attr);
    is_timed_ |= event.attr.has(AttrFlag::sample_id_all) && event.attr.samples(PERF_SAMPLE_TIME);
  }
  if (layouts_.empty()) fail("it describes no event");
  if (layouts_.size() == 1) return;

  id_offset_ = layouts_[0].id_offset();
  trailer_id_offset_ = layouts_[0].trailer_id_offset();
  const auto differs = [&](const SampleLayout& layout) { return layout.id_offset() != id_offset_; };
  if (!metadata.has(Feature::stat) && std::ranges::any_of(layouts_, differs))
    fail("its events keep their ids in different places, so their samples cannot be told apart");
  if (ids_.empty()) return;

  const auto [lowest, highest] =
      std::ranges::minmax_element(ids_, {}, [](const auto& id) { return id.first; });
  if (highest->first - lowest->first > 8 * ids_.size() + 1024) return;
  lowest_id_ = lowest->first;
  dense_ids_.assign(highest->first - lowest_id_ + 1, unknown);
  for (const auto& [id, event] : ids_) dense_ids_[id - lowest_id_] = event;
}

uint32_t EventIndex::of_sparse_id(uint64_t id) const {
  if (const auto found = ids_.find(id); found != ids_.end()) return found->second;
  // perf gives id 0 to the records that it makes up.
  return id == 0 || layouts_.size() == 1 ? 0 : unknown;
}

uint32_t EventIndex::of_trailer(const Record& record) const {
  if (!trailer_id_offset_ || record.body.remaining() < *trailer_id_offset_) return 0;
  const uint32_t event = of_id(record.body.peek<uint64_t>(record.body.remaining() - *trailer_id_offset_));
  return event == unknown ? 0 : event;
}

}  // namespace perfmill
