#include "core/format/header_text.h"

#include <fmt/chrono.h>

#include "core/base/text.h"

namespace perfmill {

std::string describe_header(const Metadata& metadata) {
  std::string text;
  const auto line = [&](std::string_view label, const auto& value) {
    text += "# ";
    append_printable(text, fmt::format("{}{}", label, value));
    text += '\n';
  };
  const auto line_if = [&](Feature feature, std::string_view label, const auto& value) {
    if (metadata.has(feature)) line(label, value);
  };
  line("captured on    : ",
       fmt::format("{:%a %b %e %H:%M:%S %Y}", fmt::localtime(metadata.date() / 1'000'000'000)));
  line("header version : ", 1);
  line("data offset    : ", metadata.data_offset);
  line("data size      : ", metadata.data_size);
  line("feat offset    : ", metadata.data_offset + metadata.data_size);
  line_if(Feature::hostname, "hostname : ", metadata.hostname);
  line_if(Feature::os_release, "os release : ", metadata.os_release);
  line_if(Feature::version, "perf version : ", metadata.perf_version);
  line_if(Feature::arch, "arch : ", metadata.arch);
  line_if(Feature::cpu_count, "nrcpus online : ", metadata.cpus_online);
  line_if(Feature::cpu_count, "nrcpus avail : ", metadata.cpus_available);
  line_if(Feature::cpu_description, "cpudesc : ", metadata.cpu_description);
  line_if(Feature::cpu_id, "cpuid : ", metadata.cpu_id);
  line_if(Feature::total_memory, "total memory : ", fmt::format("{} kB", metadata.memory_kilobytes));
  line_if(Feature::command_line, "cmdline : ", fmt::format("{} ", fmt::join(metadata.command_line, " ")));
  for (const RecordedEvent& event : metadata.events) {
    const std::string ids =
        event.ids.empty() ? "" : fmt::format(", id = {{ {} }}", fmt::join(event.ids, ", "));
    line("event : name = ", event.name + ", " + ids + event.attr.describe());
  }
  std::vector<std::string> pmus;
  for (const auto& [name, type] : metadata.pmus) pmus.push_back(fmt::format("{} = {}", name, type));
  line_if(Feature::pmu_mappings, "pmu mappings: ", fmt::to_string(fmt::join(pmus, ", ")));
  for (const EventGroup& group : metadata.groups) {
    std::vector<std::string_view> members;
    for (size_t member = 0; member < group.size; ++member)
      members.push_back(metadata.events[group.leader + member].name);
    line("group: ",
         fmt::format("{}{{{}}}", group.name == "{anon_group}" ? "" : group.name, fmt::join(members, ",")));
  }
  line_if(Feature::branch_stack, "contains samples with branch stack", "");
  line_if(Feature::stat, "contains stat data", "");
  line_if(Feature::sample_time, "time of first sample : ", seconds_text(raw(metadata.first_sample), false));
  line_if(Feature::sample_time, "time of last sample : ", seconds_text(raw(metadata.last_sample), false));
  const auto duration = static_cast<double>(raw(metadata.last_sample) - raw(metadata.first_sample));
  line_if(Feature::sample_time, "sample duration : ", fmt::format("{:10.3f} ms", duration / 1e6));
  line_if(Feature::compressed, "compressed : ", "Zstd");
  return text;
}

}  // namespace perfmill
