#include "bench/generator.h"

#include <cmath>
#include <random>

#include "core/format/writer.h"
#include "core/symbols/elf_symbols.h"

namespace perfmill::bench {
namespace {

constexpr uint64_t sample_interval = 250'000;
constexpr uint64_t start_time = 1'000'000'000;
constexpr uint64_t load_address = 0x550000000000;
constexpr int32_t first_pid = 1000;
constexpr int32_t threads_per_process = 20;
constexpr int32_t first_short_lived_pid = 1'000'000;
constexpr uint64_t pid_limit = 4'194'304;

std::vector<uint64_t> symbols_in(const ElfFile& file, std::string_view section_name, uint64_t least_size) {
  Buffer<ListedSymbol> symbols;
  list_elf_symbols(
      file, file.section(file.section(".symtab") ? ".symtab" : ".dynsym"),
      [&](ElfAddress address, const ElfSection& section) {
        return section.name == section_name ? file.offset_of(address) : std::nullopt;
      },
      symbols);
  std::vector<uint64_t> offsets;
  for (const ListedSymbol& symbol : symbols)
    if (symbol.size >= least_size) offsets.push_back(raw(symbol.start));
  return offsets;
}

class Generator {
 public:
  explicit Generator(const RecordingShape& shape) : shape_(shape), path_(canonical(shape.binary)) {
    const std::shared_ptr<ElfFile> file = ElfFile::open(path_);
    if (!file) fail("{} is not an ELF file", path_);
    functions_ = symbols_in(*file, ".text", 17);
    variables_ = symbols_in(*file, ".rodata", 4);
    if (functions_.empty()) fail("{} has no symbols", path_);

    Attr attr{.type = PERF_TYPE_SOFTWARE,
              .sample_period = sample_interval,
              .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
                             PERF_SAMPLE_PERIOD | (shape.depth > 0 ? uint64_t{PERF_SAMPLE_CALLCHAIN} : 0)};
    attr.set(AttrFlag::sample_id_all);
    metadata_ = {.events = {{.attr = attr, .name = "cpu-clock"}},
                 .build_ids = {{.build_id = file->build_id(), .path = path_}},
                 .hostname = "generated",
                 .arch = "x86_64"};
    for (const Feature feature : {Feature::hostname, Feature::arch, Feature::event_description,
                                  Feature::cpu_count, Feature::cpu_topology, Feature::sample_time})
      metadata_.features.set(raw(feature));
    if (!shape.is_pipe) metadata_.features.set(raw(Feature::build_id));
    per_buffer_ = std::clamp<uint64_t>(shape.round_bytes / shape.cpus / (64 + 8 * shape.depth), 1,
                                       (shape.samples + shape.cpus - 1) / shape.cpus);
    metadata_.cpus_available = metadata_.cpus_online = shape.cpus;
    for (uint32_t cpu = 0; cpu < shape.cpus; ++cpu)
      metadata_.cpus.push_back({static_cast<int32_t>(2 * cpu / shape.cpus), 0, static_cast<int32_t>(cpu)});
    metadata_.first_sample = Timestamp{start_time};
    // The last round fills one CPU's buffer after another.
    const uint64_t per_round = per_buffer_ * shape.cpus;
    const uint64_t steps =
        shape.samples / per_round * per_buffer_ + std::min(shape.samples % per_round, per_buffer_);
    metadata_.last_sample = Timestamp{start_time + steps * sample_interval};
    for (int32_t thread = 0; thread < static_cast<int32_t>(shape.threads); ++thread)
      threads_.emplace_back(process_of(thread), Tid{first_pid + thread});
    describe_extras(shape.extras, setting(), metadata_);
  }

  void write(const File& out) const {
    uint64_t size = 0;
    const auto write_data = [&](Bytes bytes) {
      out.write(bytes);
      size += bytes.size();
    };
    out.write(shape_.is_pipe ? pipe_prologue(metadata_) : file_prologue(metadata_, 0));
    write_data(running_tasks());
    produce_in_order((shape_.samples + per_buffer_ - 1) / per_buffer_,
                     [&](size_t buffer, std::string& bytes) { bytes = cpu_buffer(buffer); }, write_data);
    if (shape_.is_pipe) return;
    out.write(file_epilogue(metadata_, size));
    out.write_at(0, file_prologue(metadata_, size));
  }

 private:
  Setting setting() const { return {functions_, variables_, threads_}; }
  static Pid process_of(int32_t thread) {
    return Pid{first_pid + thread / threads_per_process * threads_per_process};
  }
  static uint64_t base_of(Pid pid) {
    return load_address + (hash_combine(0, static_cast<uint64_t>(pid)) % 65536 << 24);
  }

  void map_binary(RecordWriter& out, Pid pid, Timestamp time) const {
    out.mmap({.pid = pid,
              .tid = main_thread_of(pid),
              .start = Address{base_of(pid)},
              .length = file_size(Path(path_)),
              .path = path_},
             time);
  }

  std::string running_tasks() const {
    RecordWriter out(metadata_);
    for (int32_t thread = 0; thread < static_cast<int32_t>(shape_.threads); ++thread) {
      out.comm({process_of(thread), Tid{first_pid + thread},
                fmt::format("service-{}", thread / threads_per_process % 4)});
      if (thread % threads_per_process == 0) map_binary(out, process_of(thread), {});
    }
    write_extra_records(shape_.extras, setting(), out);
    return std::move(out.bytes());
  }

  // Stacks are paths in one tree that forks more towards its leaves, as real ones do.
  void fill_chain(uint64_t stack, Pid pid, std::vector<uint64_t>& chain) const {
    const uint64_t base = base_of(pid);
    chain.resize(1 + shape_.depth * 3 / 4 + hash_combine(1, stack) % (shape_.depth / 2 + 1) + 1);
    uint64_t node = shape_.seed;
    for (size_t place = chain.size(); --place > 0;) {
      const uint64_t forks = place == 1 ? stack + 1 : (place < 10 ? 3 : 1 + place % 3 / 2);
      node = hash_combine(node, stack % forks);
      stack /= forks;
      chain[place] = base + functions_[node % functions_.size()] + 8;
    }
    chain[0] = PERF_CONTEXT_USER;
  }

  std::string cpu_buffer(uint64_t buffer) const {
    std::mt19937_64 random(hash_combine(shape_.seed, buffer));
    const auto chance = [&] { return static_cast<double>(random() >> 11) * 0x1p-53; };
    const auto skewed = [&](double count) {
      return static_cast<uint64_t>(count * std::pow(chance(), 1 + shape_.skew));
    };
    const auto passes = [&](uint64_t index, double rate) {
      return std::floor(static_cast<double>(index + 1) * rate) >
             std::floor(static_cast<double>(index) * rate);
    };
    RecordWriter out(metadata_);
    SampleExtras extras(shape_.extras, setting(), random);
    std::vector<uint64_t> chain;
    Sample sample{.mode = CpuMode::user, .cpu = static_cast<int32_t>(buffer % shape_.cpus)};
    for (uint64_t step = 0, index = buffer * per_buffer_; step < per_buffer_ && index < shape_.samples;
         ++step, ++index) {
      const uint64_t time = start_time + (buffer / shape_.cpus * per_buffer_ + step) * sample_interval +
                            buffer % shape_.cpus * 8;
      if (passes(index, shape_.fork_rate)) {
        sample.pid =
            Pid{first_short_lived_pid +
                static_cast<int32_t>(static_cast<uint64_t>(static_cast<double>(index) * shape_.fork_rate) %
                                     (pid_limit - first_short_lived_pid))};
        sample.tid = main_thread_of(sample.pid);
        out.fork({sample.pid, sample.tid, Pid{first_pid}, Tid{first_pid}}, Timestamp{time - 3});
        out.comm({sample.pid, sample.tid, "short-lived", true}, Timestamp{time - 2});
        map_binary(out, sample.pid, Timestamp{time - 1});
      } else if (step == 0 || random() % 16 == 0) {
        std::tie(sample.pid, sample.tid) = threads_[skewed(shape_.threads)];
      }
      if (passes(index, shape_.maps / static_cast<double>(shape_.samples)))
        out.mmap({.pid = Pid{first_pid},
                  .tid = Tid{first_pid},
                  .start = Address{0x7f0000000000 + (random() % (1 << 24) << 12)},
                  .length = 4096,
                  .path = "//anon"},
                 Timestamp{time - 1});
      fill_chain(skewed(std::max(shape_.distinct * static_cast<double>(shape_.samples), 1.0)), sample.pid,
                 chain);
      sample.ip = Address{chain[1]};
      sample.time = Timestamp{time};
      sample.period = sample_interval - 5000 + random() % 10000;
      sample.callchain =
          Cursor({reinterpret_cast<const char*>(chain.data()), chain.size() * sizeof(uint64_t)});
      extras.fill(sample, base_of(sample.pid));
      out.sample(sample);
    }
    if (shape_.has_rounds && (buffer + 1) % shape_.cpus == 0) out.finished_round();
    return std::move(out.bytes());
  }

  const RecordingShape& shape_;
  std::string path_;
  std::vector<uint64_t> functions_;
  std::vector<uint64_t> variables_;
  std::vector<std::pair<Pid, Tid>> threads_;
  Metadata metadata_;
  uint64_t per_buffer_ = 1;
};

}  // namespace

void generate_recording(const RecordingShape& shape, const File& out) { Generator(shape).write(out); }

}  // namespace perfmill::bench
