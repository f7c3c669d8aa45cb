// Numbers that depend on content alone, for output that must not depend on timing.
#pragma once

#include <atomic>

#include "core/profile/profile.h"

namespace perfmill {

// The ids that are in use, numbered in order. Id 0 always has number 0.
template <class Id>
class Numbering {
 public:
  explicit Numbering(size_t id_limit) : is_used_(id_limit) {}

  // From any thread, before sort_by().
  void use(Id id) {
    if (!is_used_[raw(id)].load(std::memory_order_relaxed))
      is_used_[raw(id)].store(true, std::memory_order_relaxed);
  }
  bool is_used(Id id) const { return is_used_[raw(id)].load(std::memory_order_relaxed); }

  size_t id_limit() const { return is_used_.size(); }

  template <class KeyOf>
  void sort_by(const KeyOf& key_of) {
    struct Keyed {
      decltype(key_of(Id{})) key;
      Id id;
    };
    const auto id_at = [](size_t index) { return static_cast<Id>(index + 1); };
    Buffer<Keyed> keyed = gather<Keyed>(
        is_used_.size() - 1, [&](size_t index) { return is_used(id_at(index)); },
        [&](size_t index) { return Keyed{key_of(id_at(index)), id_at(index)}; });
    sort_in_parallel(keyed, [](const Keyed& left, const Keyed& right) { return left.key < right.key; });
    numbers_.resize(is_used_.size());
    ids_ = tabulate<Id>(keyed.size() + 1, [&](size_t number) {
      const Id id = number == 0 ? Id{} : keyed[number - 1].id;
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

// Of everything that a profile's rows and counts refer to.
struct ProfileNumbering {
  explicit ProfileNumbering(const Profile& profile);

  Numbering<StringId> strings;
  Numbering<DsoId> dsos;
  Numbering<FrameId> frames;
};

}  // namespace perfmill
