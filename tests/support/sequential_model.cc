#include "tests/support/sequential_model.h"

#include <fmt/core.h>

#include <algorithm>

namespace perfmill::testing {
namespace {

struct ModelMap {
  uint64_t start, end;
  std::string name;
};

struct ModelThread {
  int pid;
  std::shared_ptr<std::vector<ModelMap>> maps;
  std::shared_ptr<std::string> comm;  // rows point to it, so the first name reaches earlier samples
  bool is_named = false;
};

class Model {
 public:
  void apply(const Step& step) {
    switch (step.kind) {
      case Step::Kind::sample: return add_sample(step);
      case Step::Kind::exec: find(step.pid, step.tid).maps->clear(); [[fallthrough]];
      case Step::Kind::comm: return rename(find(step.pid, step.tid), step.name);
      case Step::Kind::fork: return fork(step);
      case Step::Kind::map:
        return find(step.pid, step.tid).maps->push_back({step.address, step.address + step.size, step.name});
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
    return {pid, pid == tid ? std::make_shared<std::vector<ModelMap>>() : find(pid, pid).maps,
            std::move(comm)};
  }

  ModelThread& find(int pid, int tid) {
    if (!threads_.contains(tid)) threads_[tid] = make(pid, tid, first_name_of(tid));
    return threads_[tid];
  }

  ModelThread& restart(int pid, int tid) {
    return threads_[tid] = make(pid, tid, std::make_shared<std::string>(fmt::format(":{}", tid)));
  }

  static void rename(ModelThread& thread, const std::string& name) {
    if (thread.is_named) thread.comm = std::make_shared<std::string>();
    *thread.comm = name;
    thread.is_named = true;
  }

  void fork(const Step& step) {
    if (find(step.parent_pid, step.parent_tid).pid != step.parent_pid)
      restart(step.parent_pid, step.parent_tid);
    const ModelThread parent = threads_[step.parent_tid];
    ModelThread& child = restart(step.pid, step.tid);
    if (parent.is_named) rename(child, *parent.comm);
    if (step.pid == step.tid) *child.maps = *parent.maps;
  }

  void add_sample(const Step& step) {
    const bool is_known = threads_.contains(step.tid);
    std::string place = fmt::format("[unknown] {:#x}", step.address);
    if (const auto owner = threads_.find(is_known ? step.tid : step.pid); owner != threads_.end())
      for (const ModelMap& map : *owner->second.maps)
        if (map.start <= step.address && step.address < map.end)
          place = fmt::format("{} {:#x}", map.name, step.address - map.start);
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
    std::for_each(queue.begin(), rest, [&](const Step& step) { model.apply(step); });
    queue.erase(queue.begin(), rest);
    released = limit;
  };
  for (const Step& step : steps) {
    if (step.kind == Step::Kind::round) {
      release(next_release);
      next_release = latest;
    } else if (!is_timed || step.time <= released) {
      model.apply(step);
    } else {
      queue.push_back(step);
      latest = std::max(latest, step.time);
    }
  }
  release(UINT64_MAX);
  return model.periods();
}

}  // namespace perfmill::testing
