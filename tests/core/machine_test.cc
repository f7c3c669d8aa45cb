#include "core/machine/machine.h"

#include <deque>

#include "tests/support/fixture.h"
#include "tests/support/property.h"

namespace perfmill::testing {
namespace {

Moment moment_at(uint64_t time) { return {Timestamp{time}}; }

// Maps only carry the pointer.
Dso* some_dso() {
  static int place = 0;
  return reinterpret_cast<Dso*>(&place);
}

TEST(AddressSpace, FindsTheNewestMapAroundAnAddressAtAnyTimeInALineOfForks) {
  check_property(30, [] {
    std::deque<AddressSpace> generations(1);
    std::vector<Map> maps(pick<size_t>(1, 300));
    const int maps_per_fork = pick(1, 300);
    for (uint32_t index = 0; index < maps.size(); ++index) {
      const auto start = pick<uint64_t>(0, 2000);
      maps[index] = {Address{start}, Address{start + pick<uint64_t>(0, 100)}, FileOffset{index}, some_dso()};
      if (pick(1, maps_per_fork) == 1) generations.emplace_back(&generations.back());
      generations.back().add(maps[index], moment_at(index + 1), index + 1);
    }
    const AddressSpace& space = generations.back();
    // Enough for inherited maps to be indexed on the way.
    for (int probe = 0; probe < 500; ++probe) {
      const auto time = pick<size_t>(1, maps.size());
      const Address address{pick<uint64_t>(0, 2100)};
      const auto expected = std::find_if(maps.rend() - static_cast<ptrdiff_t>(time), maps.rend(),
                                         [&](const Map& map) { return map.contains(address); });
      Validity validity;
      Extent extent;
      const Map* found =
          space.as_of(moment_at(time), validity)->find(address, MapVersion::Reach::since_exec, extent);
      RC_ASSERT((found ? raw(found->offset) : UINT64_MAX) ==
                (expected != maps.rend() ? raw(expected->offset) : UINT64_MAX));
      RC_ASSERT(validity.contains(moment_at(time)) &&
                validity.contains(moment_at(time + 1)) == (time == maps.size()));
    }
  });
}

TEST(AddressSpace, FindsTheVersionOfAnyTimeAcrossManyExecs) {
  check_property(20, [] {
    AddressSpace space;
    const auto count = pick<uint32_t>(1, 600);
    const int maps_per_exec = pick(0, 40);
    for (uint32_t serial = 1; serial <= count; ++serial)
      pick(0, maps_per_exec) == 0
          ? space.exec(moment_at(serial), serial)
          : space.add({Address{0}, Address{1}, {}, some_dso()}, moment_at(serial), serial);
    for (uint32_t time = 0; time <= count; ++time) {
      Validity validity;
      const MapVersion* version = space.as_of(moment_at(time), validity);
      RC_ASSERT((version ? version->serial() : 0) == time);
      RC_ASSERT(validity.contains(moment_at(time)) &&
                validity.contains(moment_at(time + 1)) == (time == count));
    }
  });
}

TEST(AddressSpace, AnAnswerHoldsThroughoutItsExtent) {
  check_property(10, [] {
    AddressSpace space;
    for (uint32_t serial = 1; serial <= 60; ++serial) {
      const auto start = pick<uint64_t>(1, 500);
      if (serial == 20) {
        space.exec(moment_at(serial), serial);
      } else {
        space.add({Address{start}, Address{start + pick<uint64_t>(0, 40)},
                   FileOffset{1000 * uint64_t{serial}}, serial % 9 == 0 ? nullptr : some_dso()},
                  moment_at(serial), serial);
      }
    }
    for (const auto reach : {MapVersion::Reach::since_exec, MapVersion::Reach::into_previous_program}) {
      std::vector<Extent> extents(600);
      std::vector<const Map*> answers;
      for (Extent& extent : extents)
        answers.push_back(space.newest()->find(Address{answers.size()}, reach, extent));
      for (uint64_t asked = 0; asked < extents.size(); ++asked) {
        RC_ASSERT(extents[asked].contains(Address{asked}));
        for (uint64_t other = 0; other < extents.size(); ++other)
          if (extents[asked].contains(Address{other})) RC_ASSERT(answers[other] == answers[asked]);
      }
      RC_ASSERT(extents.back().contains(Address{UINT64_MAX}));
    }
  });
}

TEST(AddressSpace, AVeryLongHistoryIsSearchedAndFreedWithoutRecursion) {
  AddressSpace space;
  for (uint32_t index = 1; index <= 200'000; ++index)
    space.add({Address{index}, Address{index + 1}, {}, some_dso()}, moment_at(index), index);
  Extent extent;
  EXPECT_EQ(space.newest()->find(Address{3}, MapVersion::Reach::since_exec, extent)->start, Address{3});
}

TEST(AddressSpace, ALongLineOfForksOutlivesItsParentsAndSeesNoneOfTheirLaterMaps) {
  auto space = std::make_unique<AddressSpace>();
  const auto add = [](AddressSpace& to, uint32_t index, uint64_t offset) {
    to.add({Address{index}, Address{index + 1}, FileOffset{offset}, some_dso()}, moment_at(index), index);
  };
  for (uint32_t index = 2; index <= 400'000; index += 2) {
    add(*space, index, 1);
    add(*space, index + 1, 1);
    auto child = std::make_unique<AddressSpace>(space.get());
    add(*space, index + 1, 2);
    space = std::move(child);
  }
  for (const uint64_t address : {2U, 3U, 1001U, 400'001U}) {
    Extent extent;
    EXPECT_EQ(space->newest()->find(Address{address}, MapVersion::Reach::since_exec, extent)->offset,
              FileOffset{1});
  }
}

TEST(Machine, AForkCopiesNoMap) {
  VersionCounter versions;
  Machine machine(4, versions);
  machine.add_map(Pid{1}, Tid{1}, {Address{0}, Address{10}, {}, some_dso()}, moment_at(1));
  machine.fork({Pid{2}, Tid{2}, Pid{1}, Tid{1}}, moment_at(2));
  machine.fork({Pid{1}, Tid{3}, Pid{1}, Tid{1}}, moment_at(3));
  machine.publish();
  const auto maps_of = [&](int pid, int tid) {
    Validity validity;
    return machine.view(Pid{pid}, Tid{tid}, moment_at(4)).maps_as_of(moment_at(4), validity);
  };
  ASSERT_NE(maps_of(1, 1), nullptr);
  EXPECT_EQ(maps_of(2, 2), maps_of(1, 1));
  EXPECT_EQ(maps_of(1, 3), maps_of(1, 1));
}

TEST(Machine, AForkHasTheMapsFromBeforeItHoweverManyArePending) {
  VersionCounter versions;
  Machine machine(4, versions);
  constexpr int count = 20'000;
  for (int step = 1; step <= count; ++step) {
    const auto time = static_cast<uint64_t>(step);
    machine.add_map(Pid{1}, Tid{1}, {Address{0}, Address{10}, FileOffset{time}, some_dso()},
                    moment_at(2 * time));
    if (step % 7 == 0) machine.fork({Pid{step}, Tid{step}, Pid{1}, Tid{1}}, moment_at(2 * time + 1));
  }
  machine.publish();
  const auto offset_in = [&](int pid) {
    Validity validity;
    Extent extent;
    const Moment end = moment_at(uint64_t{3} * count);
    const MapVersion* maps = machine.view(Pid{pid}, Tid{pid}, end).maps_as_of(end, validity);
    return static_cast<int>(maps->find(Address{0}, MapVersion::Reach::since_exec, extent)->offset);
  };
  EXPECT_EQ(offset_in(1), count);
  for (int child = 7; child <= count; child += 7) ASSERT_EQ(offset_in(child), child);
}

TEST(Machine, ALifeIsFreedOnceItsTidIsReusedAndItsLastReferenceGoes) {
  VersionCounter versions;
  Machine machine(1, versions);
  machine.fork({Pid{2}, Tid{2}, Pid{1}, Tid{1}}, moment_at(10));
  machine.fork({Pid{2}, Tid{2}, Pid{1}, Tid{1}}, moment_at(20));
  machine.publish();
  ThreadView old = machine.view(Pid{2}, Tid{2}, moment_at(15));
  const std::weak_ptr<const Thread> life = old.thread;
  machine.publish(Timestamp{20});
  EXPECT_EQ(life.use_count(), 2);
  machine.publish(Timestamp{21});
  EXPECT_EQ(life.use_count(), 1);
  old = {};
  EXPECT_TRUE(life.expired());
}

}  // namespace
}  // namespace perfmill::testing
