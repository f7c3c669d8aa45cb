#include "core/format/header.h"
#include "tests/support/fixture.h"

namespace perfmill::testing {
namespace {

TEST(Cursor, ReadsZerosPastTheEndAndSaysSo) {
  Cursor in(Bytes("\x01\x02\x03", 3), std::endian::big);
  EXPECT_EQ(in.read<uint16_t>(), 0x0102);
  EXPECT_TRUE(in.ok());
  EXPECT_EQ(in.peek<uint8_t>(SIZE_MAX), 0);
  EXPECT_EQ(in.read<uint16_t>(), 0);
  EXPECT_FALSE(in.ok());

  Cursor counted("12345678");
  EXPECT_EQ(counted.take_array(uint64_t{1} << 61, 8).remaining(), 0U);
  EXPECT_FALSE(counted.ok());
}

// Laid out by hand from perf_event.h, so that the reader is not only checked against its writer.
TEST(SampleLayout, FindsEveryFieldInBothByteOrders) {
  const Attr attr{
      .sample_type = (uint64_t{PERF_SAMPLE_WEIGHT_STRUCT} << 1) - 1 - PERF_SAMPLE_WEIGHT,
      .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED | read_format_lost,
      .branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX | branch_sample_counters,
      .sample_regs_user = 0b101,
      .sample_regs_intr = 0b1};
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    ByteWriter body(order);
    const auto put = [&](std::initializer_list<uint64_t> values) {
      for (const uint64_t value : values) body.put(value);
    };
    put({7, 0x1000});               // identifier, ip
    body.put(11, 12);               // pid, tid
    put({99, 0x2000, 7, 8});        // time, address, id, stream id
    body.put(3, 0);                 // cpu
    put({500, 1, 0, 42, 7, 0});     // period; one counter, enabled, value, id, lost
    put({2, 0xa, 0xb});             // call chain
    body.put(4).put_bytes("data");  // raw
    put({1, 0, 0x30, 0x40, order == std::endian::little ? 0x51U : 0x8000500000000000,
         0});                                      // a mispredicted branch of 5 cycles
    put({2, 21, 22, 16, 1, 2, 8});                 // user registers; a stack of 16 bytes, 8 of them used
    put({0x0003000200000001, 0x55, 0x66, 2, 23});  // weights, data source, transaction, interrupt registers
    put({0x77, 0x88, 4096, 8192, 8, 0});           // physical address, cgroup, page sizes, AUX
    const Record record{RecordType::sample, 2, 0, Cursor(body.bytes, order)};

    const SampleLayout layout(attr);
    Sample sample;
    ASSERT_EQ(layout.parse(record, sample), 0U);
    EXPECT_EQ(std::tuple(raw(sample.ip), raw(sample.pid), raw(sample.tid), raw(sample.time), sample.cpu,
                         sample.period),
              std::tuple(0x1000U, 11, 12, 99U, 3, 500U));
    EXPECT_EQ(std::tuple(layout.counter(sample, 0).id, layout.counter(sample, 0).value,
                         sample.callchain.word(1), sample.raw),
              std::tuple(7U, 42U, 0xbU, "data"));
    const Branch branch = sample.branch(0);
    EXPECT_EQ(std::tuple(raw(branch.to), branch.mispredicted, branch.predicted, branch.cycles),
              std::tuple(0x40U, true, false, 5));
    EXPECT_EQ(std::tuple(sample.user_registers.word(1), sample.user_stack.remaining()), std::tuple(22U, 8U));
    EXPECT_EQ(std::tuple(sample.weight, sample.instruction_latency, sample.pipeline_cycles,
                         sample.data_source, sample.transaction),
              std::tuple(1U, 2, 3, 0x55U, 0x66U));
    EXPECT_EQ(
        std::tuple(sample.physical_address, sample.cgroup, sample.data_page_size, sample.code_page_size),
        std::tuple(0x77U, 0x88U, 4096U, 8192U));

    for (size_t size = 0; size < body.bytes.size(); ++size)
      EXPECT_FALSE(
          layout.parse({RecordType::sample, 2, 0, Cursor(Bytes(body.bytes).substr(0, size), order)}, sample))
          << size;
  }
}

TEST(Header, ReadsAttrsThatAreShorterOrLongerThanOurs) {
  for (const uint32_t size : {64, 80, 136, 200}) {
    RecordedEvent cycles = event("cycles:u");
    cycles.attr.size = size;
    cycles.attr.sample_regs_intr = 5;
    RecordingBuilder recording({cycles}, std::endian::big);
    recording.round();
    const Attr attr = read_file_header(recording.file()).events.at(0).attr;
    EXPECT_EQ(attr.generic_name(), "cycles:u");
    EXPECT_TRUE(attr.has(AttrFlag::sample_id_all));
    EXPECT_EQ(attr.sample_regs_intr, size > 96 ? 5U : 0U);
  }
}

TEST(Header, ReadsTheFeatureMaskOfA32BitBigEndianWriter) {
  RecordingBuilder recording({event("cycles")}, std::endian::big);
  recording.round();
  std::string file = recording.file();
  std::rotate(file.begin() + 72, file.begin() + 76, file.begin() + 80);
  EXPECT_EQ(read_file_header(file).hostname, "elsewhere");
}

}  // namespace
}  // namespace perfmill::testing
