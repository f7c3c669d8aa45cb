#include "stages/known_threads.h"

namespace perfmill {

StringId late_name(Field field, uint64_t marked_life, const Machine& host, StringTable& strings) {
  const Machine::Biography life = host.biography(LifeId::unpack(marked_life & ~unnamed_life));
  const StringId name = field == Field::comm ? life.first_comm : life.last_comm;
  return name != StringId::none ? name : strings.intern(placeholder_name(life.tid));
}

[[gnu::noinline]] Digest KnownThread::make_digest() const {
  const auto serial = [](const MapVersion* maps) { return maps ? maps->serial() : 0; };
  std::array<uint64_t, 1 + most_fields> words{uint64_t{serial(user_maps)} << 32 | serial(kernel_maps)};
  std::ranges::copy(fields, words.begin() + 1);
  return digest_bytes(words.data(), sizeof words);
}

KnownThreads::KnownThreads(const Machines& machines, const Plan& plan, StringTable& strings)
    : machines_(machines),
      plan_(plan),
      field_count_(plan.fields.index_of(static_cast<Field>(KnownThread::most_fields))),
      strings_(strings) {}

[[gnu::noinline]] void KnownThreads::look_up(KnownThread& known, const Sample& sample, Moment moment) {
  const auto* guest = is_guest(sample.mode) ? machines_.guest(sample.pid) : nullptr;
  const Machine& machine = guest ? guest->second : machines_.host;
  // A process that is starting up gets a map between most of its samples, but stays the same thread.
  const bool was_checked = std::exchange(known.is_checked, true);
  if (!was_checked) checked_.push_back(&known);
  if (!is_same_task(known, sample) || !known.view.validity.contains(moment) ||
      !(was_checked || known.view.is_up_to_date())) {
    known.pid = sample.pid;
    known.tid = sample.tid;
    known.is_guest = is_guest(sample.mode);
    known.view = machine.view(sample.pid, sample.tid, moment);
    fill_fields(known, !guest);
    const ThreadChoice* chosen = plan_.stacks_only_of.get();
    known.needs_stacks = plan_.stacks && (!chosen || chosen->may_include(strings_[known.view.state.comm],
                                                                         known.view.pid, known.tid));
  }
  known.validity = known.view.validity;
  known.user_maps = known.view.maps_as_of(moment, known.validity);
  known.kernel_maps = known.is_guest && !guest ? nullptr : machine.kernel().as_of(moment, known.validity);

  known.known_digest.reset();
}

void KnownThreads::fill_fields(KnownThread& known, bool is_on_host) {
  const ThreadView& thread = known.view;
  const auto named_late = [&](LifeId life) {
    has_met_unnamed_ = true;
    return unnamed_life | life.packed();
  };
  const auto comm = [&]() -> uint64_t {
    if (thread.state.comm != StringId::none) return raw(thread.state.comm);
    return is_on_host ? named_late(thread.life) : raw(strings_.intern(placeholder_name(known.tid)));
  };
  uint64_t* next = known.fields.data();
  if (plan_.fields.has(Field::comm)) *next++ = comm();
  if (plan_.fields.has(Field::tid)) *next++ = static_cast<uint32_t>(known.tid);
  if (plan_.fields.has(Field::thread_name)) *next++ = is_on_host ? named_late(thread.life) : comm();
  if (plan_.fields.has(Field::pid)) *next++ = static_cast<uint32_t>(thread.pid);
  if (plan_.fields.has(Field::process_name)) *next = is_on_host ? named_late(thread.leader) : comm();
}

void KnownThreads::end_batch() {
  for (KnownThread* known : checked_) {
    known->validity = {never};
    known->is_checked = false;
  }
  checked_.clear();
}

}  // namespace perfmill
