#include "core/machine/machine.h"

#include "core/base/error.h"
#include "core/base/parallel.h"

namespace perfmill {
namespace {

bool is_own_process(Pid pid, Tid tid) { return main_thread_of(pid) == tid || pid == Pid{-1}; }

}  // namespace

uint32_t VersionCounter::next() {
  constexpr uint32_t limit = 1U << 28;
  if (++last_ >= limit) fail("it has more than {} mappings", limit - 1);
  return last_;
}

ThreadView Machine::view(Pid pid, Tid tid, Moment moment) const {
  ThreadView view;
  if (partition(tid).view(tid, moment, view)) {
    view.life = view.thread->life;
    view.pid = view.thread->pid;
  } else {
    view.life = {tid, 0};
    view.pid = pid;
    if (!is_own_process(pid, tid)) partition(main_thread_of(pid)).view(main_thread_of(pid), moment, view);
    view.state = {};
  }
  view.leader = view.thread ? view.thread->leader : LifeId{main_thread_of(pid), 0};

  return view;
}

void Machine::fork(const ForkRecord& record, const Moment& moment) {
  const Thread& parent = find_or_restart(record.parent_pid, record.parent_tid, moment);
  const StringId comm = parent.states.back().comm;
  const LifeId life = next_life(record.tid);
  create(life, record.pid, {moment, comm}, record.is_synthesized ? nullptr : parent.maps.get()).forked_at =
      record.time;
  writable_biography(life).parent = record.parent_tid;
}

void Machine::rename(Pid pid, Tid tid, StringId comm, bool is_exec, const Moment& moment) {
  // An exec must not hide the maps of the process that had this tid before.
  Thread& thread = is_exec ? find_or_restart(pid, tid, moment) : find_or_create(pid, tid, moment);
  partition(tid).change(thread, {moment, comm, thread.states.back().cgroup_namespace});
  if (is_exec) pending_maps_.add(*thread.maps, nullptr, moment, versions_.next());
  Biography& biography = writable_biography(thread.life);
  if (biography.first_comm == StringId::none) biography.first_comm = comm;
  biography.last_comm = comm;
}

void Machine::set_cgroup_namespace(Pid pid, Tid tid, StringId name, Moment moment) {
  Thread& thread = find_or_create(pid, tid, moment);
  partition(tid).change(thread, {moment, thread.states.back().comm, name});
}

void Machine::add_map(Pid pid, Tid tid, const Map& map, const Moment& moment) {
  pending_maps_.add(*find_or_create(pid, tid, moment).maps, &map, moment, versions_.next());
}

Thread& Machine::find_or_create(Pid pid, Tid tid, Moment moment) {
  Thread*& recent = recent_slot(tid);
  if (recent && recent->life.tid == tid) return *recent;
  const auto found = newest_.find(tid);
  return found != newest_.end() ? *(recent = found->second) : create({tid, 0}, pid, {moment}, nullptr);
}

// If it is known under another pid, the records that would explain that were lost, and nothing of it holds.
Thread& Machine::find_or_restart(Pid pid, Tid tid, Moment moment) {
  Thread& known = find_or_create(pid, tid, moment);
  return known.pid == pid || known.pid == Pid{-1} ? known : create(next_life(tid), pid, {moment}, nullptr);
}

Thread& Machine::create(LifeId life, Pid pid, const ThreadState& state, AddressSpace* forked_from) {
  auto thread = std::make_shared_for_overwrite<Thread>();
  thread->life = thread->leader = life;
  thread->pid = pid;
  thread->states.push_back(state);
  if (is_own_process(pid, life.tid)) {
    if (forked_from) pending_maps_.settle(*forked_from);
    thread->maps =
        forked_from ? std::make_shared<AddressSpace>(forked_from) : std::make_shared<AddressSpace>();
  } else {
    const Thread& leader = find_or_create(pid, main_thread_of(pid), state.since);
    thread->maps = leader.maps;
    thread->leader = leader.life;
  }
  writable_biography(life) = {.tid = life.tid, .pid = pid, .first_comm = state.comm, .last_comm = state.comm};
  recent_slot(life.tid) = thread.get();
  after_youngest_ = std::next(newest_.insert_or_assign(after_youngest_, life.tid, thread.get()));
  return partition(life.tid).add(std::move(thread));
}

LifeId Machine::next_life(Tid tid) {
  constexpr size_t limit = size_t{1} << 30;
  if (later_lives_.size() >= limit) fail("it has more than {} threads", limit);
  later_lives_.emplace_back();
  return {tid, static_cast<uint32_t>(later_lives_.size())};
}

void Machine::publish(Timestamp oldest_wanted) {
  constexpr size_t lives_worth_a_task = 128;
  size_t lives = 0;
  for (const Partition& each : partitions_) lives += each.lives_to_publish(oldest_wanted);
  pending_maps_.settle_all();
  isolated([&] {
    for_each_index(partitions_.size(), partitions_.size() * lives_worth_a_task / (lives + 1) + 1,
                   [&](size_t index) { partitions_[index].publish(oldest_wanted); });
  });
}

Machine::Biography& Machine::writable_biography(LifeId life) {
  return life.serial == 0 ? first_lives_[life.tid] : later_lives_[life.serial - 1];
}

Machine::Biography Machine::biography(LifeId life) const {
  if (life.serial != 0) return later_lives_[life.serial - 1];
  const auto found = first_lives_.find(life.tid);
  return found != first_lives_.end() ? found->second : Biography{.tid = life.tid};
}

std::vector<std::pair<Machine::Biography, const MapVersion*>> Machine::last_lives() const {
  std::vector<std::pair<Biography, const MapVersion*>> lives;
  for (const auto& [tid, thread] : newest_)
    lives.emplace_back(biography(thread->life), thread->maps->newest());
  return lives;
}

}  // namespace perfmill
