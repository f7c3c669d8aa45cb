#include "tests/support/sequential_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace perfmill::testing {
namespace {

struct ModelMap {
  uint64_t start, end;
  std::string name;
};

struct ModelMaps {
  std::vector<ModelMap> since_exec, of_previous_program;
};

struct ModelThread {
  int pid;
  std::shared_ptr<ModelMaps> maps;
  std::shared_ptr<std::string> comm;  // rows point to it, so the first name reaches earlier samples
  bool is_named = false;
};

class Model {
 public:
  void apply(const Step& step, uint64_t released) {
    switch (step.kind) {
      case Step::Kind::sample: return add_sample(step, released != 0 && step.time <= released);
      case Step::Kind::exec:
        if (step.time > released) exec(*find_or_restart(step.pid, step.tid).maps);
        [[fallthrough]];
      case Step::Kind::comm: return rename(find(step.pid, step.tid), step.name);
      case Step::Kind::fork: return fork(step);
      case Step::Kind::map:
        return find(step.pid, step.tid)
            .maps->since_exec.push_back({step.address, step.address + step.size, step.name});
      default: return;
    }
  }

  std::map<std::string, uint64_t> periods() const {
    std::map<std::string, uint64_t> sums;
    for (const auto& [comm, rest, period] : rows_) sums[*comm + rest] += period;
    return sums;
  }

 private:
  std::shared_ptr<std::string> first_name_of(int tid) {
    std::shared_ptr<std::string>& name = first_names_[tid];
    if (!name) name = std::make_shared<std::string>(fmt::format(":{}", tid));
    return name;
  }

  ModelThread make(int pid, int tid, std::shared_ptr<std::string> comm) {
    return {pid, pid == tid ? std::make_shared<ModelMaps>() : find(pid, pid).maps, std::move(comm)};
  }

  ModelThread& find(int pid, int tid) {
    if (!threads_.contains(tid)) threads_[tid] = make(pid, tid, first_name_of(tid));
    return threads_[tid];
  }

  ModelThread& restart(int pid, int tid) {
    return threads_[tid] = make(pid, tid, std::make_shared<std::string>(fmt::format(":{}", tid)));
  }

  ModelThread& find_or_restart(int pid, int tid) {
    return find(pid, tid).pid == pid ? threads_[tid] : restart(pid, tid);
  }

  static void exec(ModelMaps& maps) { maps.of_previous_program = std::exchange(maps.since_exec, {}); }

  static void rename(ModelThread& thread, const std::string& name) {
    if (thread.is_named) thread.comm = std::make_shared<std::string>();
    *thread.comm = name;
    thread.is_named = true;
  }

  void fork(const Step& step) {
    const ModelThread parent = find_or_restart(step.parent_pid, step.parent_tid);
    ModelThread& child = restart(step.pid, step.tid);
    if (parent.is_named) rename(child, *parent.comm);
    if (step.pid == step.tid) *child.maps = *parent.maps;
  }

  void add_sample(const Step& step, bool is_late) {
    const bool is_known = threads_.contains(step.tid);
    std::string place = fmt::format("[unknown] {:#x}", step.address);
    const auto look_in = [&](const std::vector<ModelMap>& maps) {
      for (const ModelMap& map : maps)
        if (map.start <= step.address && step.address < map.end)
          place = fmt::format("{} {:#x}", map.name, step.address - map.start);
    };
    if (const auto owner = threads_.find(is_known ? step.tid : step.pid); owner != threads_.end()) {
      if (is_late) look_in(owner->second.maps->of_previous_program);
      look_in(owner->second.maps->since_exec);
    }
    rows_.emplace_back(is_known ? threads_[step.tid].comm : first_name_of(step.tid),
                       fmt::format(" {} {}", step.tid, place), step.size);
  }

  std::map<int, ModelThread> threads_;
  std::map<int, std::shared_ptr<std::string>> first_names_;
  std::vector<std::tuple<std::shared_ptr<std::string>, std::string, uint64_t>> rows_;
};

}  // namespace

std::map<std::string, uint64_t> replay(const std::vector<Step>& steps, bool is_timed) {
  Model model;
  std::vector<Step> queue;
  uint64_t released = 0;
  uint64_t next_release = 0;
  uint64_t latest = 0;
  const auto release = [&](uint64_t limit) {
    std::ranges::stable_sort(queue, {}, &Step::time);
    const auto rest = std::ranges::upper_bound(queue, limit, {}, &Step::time);
    std::for_each(queue.begin(), rest, [&](const Step& step) { model.apply(step, released); });
    queue.erase(queue.begin(), rest);
    released = limit;
  };
  for (Step step : steps) {
    if (!is_timed) step.time = 0;
    if (step.kind == Step::Kind::round) {
      release(next_release);
      next_release = latest;
    } else if (step.time == 0) {
      model.apply(step, released);
    } else {
      queue.push_back(step);
      latest = std::max(latest, step.time);
    }
  }
  release(UINT64_MAX);
  return model.periods();
}

}  // namespace perfmill::testing
