// The threads that one worker has looked up, so that it takes a partition's lock again only when one changes.
#pragma once

#include "core/base/hash.h"
#include "core/format/sample.h"
#include "core/profile/plan.h"
#include "stages/address_scope.h"
#include "stages/machines.h"

namespace perfmill {

// A first COMM names earlier samples too, and a thread's last name is known only at the end. Until
// then such a field holds the life, marked with this bit.
inline constexpr uint64_t unnamed_life = uint64_t{1} << 63;
StringId late_name(Field field, uint64_t marked_life, const Machine& host, StringTable& strings);

struct KnownThread {
  static constexpr size_t most_fields = raw(Field::process_name) + 1;

  Validity validity{never};  // of all that follows
  // Not in a sample's order: both would then be compared with one load, which must wait for two stores.
  Tid tid{};
  Pid pid{};
  bool is_guest = false;
  bool is_checked = false;
  bool is_for_late_sample = false;
  bool needs_stacks = false;
  const MapVersion* user_maps = nullptr;
  const MapVersion* kernel_maps = nullptr;
  std::array<uint64_t, most_fields> fields{};  // a row's first, which depend only on its thread
  mutable std::optional<Digest> known_digest;
  ThreadView view;

  SampleScopes scopes(CpuMode mode) const { return {user_maps, kernel_maps, mode, is_for_late_sample}; }
  // Of the maps and fields.
  const Digest& digest() const {
    if (!known_digest) [[unlikely]]
      known_digest = make_digest();
    return *known_digest;
  }

 private:
  Digest make_digest() const;
};

class KnownThreads {
 public:
  KnownThreads(const Machines& machines, const Plan& plan, StringTable& strings);

  [[gnu::always_inline]] const KnownThread& find(const Sample& sample, Moment moment) {
    KnownThread& known = known_[static_cast<uint32_t>(sample.tid) % known_.size()];
    if (!is_same_task(known, sample) || !known.validity.contains(moment)) [[unlikely]]
      look_up(known, sample, moment);
    return known;
  }
  // More history may have come by the next batch, so each is checked on its next use.
  void end_batch();

  // How many of KnownThread::fields are real.
  size_t field_count() const { return field_count_; }
  bool has_met_unnamed() const { return has_met_unnamed_; }

 private:
  static bool is_same_task(const KnownThread& known, const Sample& sample) {
    return known.tid == sample.tid && known.pid == sample.pid && known.is_guest == is_guest(sample.mode);
  }
  void look_up(KnownThread& known, const Sample& sample, Moment moment);
  void fill_fields(KnownThread& known, bool is_on_host);

  const Machines& machines_;
  const Plan& plan_;
  const size_t field_count_;
  StringTable& strings_;
  bool has_met_unnamed_ = false;
  std::array<KnownThread, 512> known_;
  std::vector<KnownThread*> checked_;
};

}  // namespace perfmill
