// Numbers that depend on content alone, for output that must not depend on timing.
#pragma once

#include <atomic>

#include "core/base/word_sort.h"
#include "core/profile/profile.h"

namespace perfmill {

// The ids that are in use, numbered in order. Id 0 always has number 0.
template <class Id>
class Numbering {
 public:
  explicit Numbering(size_t id_limit) : is_used_(id_limit) {}

  // From any thread, before sort_by().
  void use(Id id) {
    if (!is_used(id)) is_used_[raw(id)].store(true, std::memory_order_relaxed);
  }
  bool is_used(Id id) const { return is_used_[raw(id)].load(std::memory_order_relaxed); }

  // `key_of` gives a key for order_by_words().
  template <class KeyOf>
  void sort_by(const KeyOf& key_of) {
    const auto id_at = [](size_t index) { return static_cast<Id>(index + 1); };
    const Buffer<Id> used =
        gather<Id>(is_used_.size() - 1, [&](size_t index) { return is_used(id_at(index)); }, id_at);
    const auto keys =
        tabulate<decltype(key_of(Id{}))>(used.size(), [&](size_t index) { return key_of(used[index]); });
    const Buffer<uint32_t> order = order_by_words(
        keys.size(), [&](size_t index) -> const auto& { return keys[index]; },
        [&](size_t index, size_t) { prefetch_line(&keys[index]); });
    numbers_.resize(is_used_.size());
    ids_ = tabulate<Id>(used.size() + 1, [&](size_t number) {
      const Id id = number == 0 ? Id{} : used[order[number - 1]];
      numbers_[raw(id)] = static_cast<uint32_t>(number);
      return id;
    });
  }

  size_t size() const { return ids_.size(); }
  Id operator[](size_t number) const { return ids_[number]; }
  uint32_t number(Id id) const { return numbers_[raw(id)]; }

 private:
  std::vector<std::atomic<bool>> is_used_;
  Buffer<uint32_t> numbers_;
  Buffer<Id> ids_;
};

// Of everything that some rows of a profile, and the counts of some of its inputs, refer to.
struct ProfileNumbering {
  ProfileNumbering(const Profile& profile, std::span<const Row* const> rows,
                   std::span<const InputInfo> inputs);

  Numbering<StringId> strings;
  Numbering<DsoId> dsos;
  Numbering<FrameId> frames;
};

}  // namespace perfmill
