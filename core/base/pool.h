#pragma once

#include <sched.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

namespace perfmill {

// Lends out things that one thread may use at a time, and makes more only when all are lent.
// A CPU gets back the one that it had last if it can, as that is still in its cache.
template <class Item>
class Pool {
 public:
  struct Return {
    Pool* pool;
    void operator()(Item* item) const {
      const std::lock_guard lock(pool->mutex_);
      pool->idle_.push_back({item, sched_getcpu()});
    }
  };
  using Loan = std::unique_ptr<Item, Return>;

  // `make` returns a unique_ptr, and runs under the pool's lock.
  template <class Make>
  Loan borrow(const Make& make) {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) {
      idle_.reserve(items_.size() + 1);
      return Loan(items_.emplace_back(make()).get(), Return{this});
    }
    std::swap(*std::ranges::find(idle_.begin(), idle_.end() - 1, sched_getcpu(), &Idle::last_cpu),
              idle_.back());
    Loan loan(idle_.back().item, Return{this});
    idle_.pop_back();
    return loan;
  }

  // Only when nothing is lent.
  std::vector<std::unique_ptr<Item>> take_all() {
    idle_.clear();
    return std::move(items_);
  }

 private:
  struct Idle {
    Item* item;
    int last_cpu;
  };

  std::mutex mutex_;
  std::vector<std::unique_ptr<Item>> items_;
  std::vector<Idle> idle_;
};

}  // namespace perfmill
