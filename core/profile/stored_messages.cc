// The protobuf messages of a .pmill file. Each lists its fields once, for both directions.
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "core/profile/stored_format.h"

namespace perfmill {
namespace {

using protozero::pbf_wire_type;

template <class Type, class Plain>
concept Is = std::same_as<std::remove_const_t<Type>, Plain>;

void list_fields(Is<Plan> auto& plan, auto&& field) {
  field(1, plan.unit);
  field(2, plan.fields.bits);
  field(3, plan.own_frame.bits);
  field(4, plan.field_frames.bits);
  field(5, plan.stack_frames.bits);
  field(6, plan.inlines);
  field(7, plan.max_stack);
  field(8, plan.time_quantum);
}

void list_fields(Is<EventInfo> auto& event, auto&& field) {
  field(1, event.name);
  field(2, event.cgroup);
  field(3, event.repeat);
  field(4, event.attr.type);
  field(5, event.attr.config);
  field(6, event.attr.sample_type);
  field(7, event.attr.flags);
  field(8, event.attr.branch_sample_type);
  field(9, event.unit);
  field(10, event.scale);
  field(11, event.group_name);
  field(12, event.group_size);
  field(13, event.sample_records);
  field(14, event.lost_samples);
  field(15, event.recordings);
}

void list_fields(Is<InputInfo> auto& input, auto&& field) {
  field(1, input.name);
  field(2, input.hostname);
  field(3, input.cpu_model);
  field(4, input.date);
  field(5, input.command);
  field(6, input.header);
  field(7, input.labels);
  field(8, input.damage);
  field(9, input.warnings);
  field(10, input.record_counts);
  field(11, input.lost_records);
  for (uint32_t end = 0; end < unwind_end_count; ++end) field(32 + end, input.unwind_ends[end]);
  field(12, input.shadow_stats.aggregation);
  field(13, input.shadow_stats.recorded);
  field(14, input.shadow_stats.has_intervals);
  field(15, input.shadow_stats.interval_ends);
  field(16, input.shadow_stats.events);
  field(17, input.duration);
  field(18, input.has_branches);
  field(19, input.is_cut_out);
}

void list_fields(Is<StoredDescription> auto& description, auto&& field) {
  field(1, description.plan);
  field(2, description.is_demangled);
  field(3, description.events);
  field(4, description.inputs);
}

template <class Pair>
  requires requires(Pair entry) { entry.second; }
void list_fields(Pair& entry, auto&& field) {
  field(1, entry.first);
  field(2, entry.second);
}

template <class Type>
concept Integer = std::integral<Type> || std::is_enum_v<Type>;
template <class Type>
concept Repeated = std::ranges::range<Type> && !std::same_as<Type, std::string>;

template <class Message>
std::string encode(const Message& message);

template <class Value>
void put(protozero::pbf_writer& out, uint32_t tag, const Value& value) {
  if constexpr (Integer<Value>) {
    out.add_uint64(tag, static_cast<uint64_t>(value));
  } else if constexpr (std::same_as<Value, double>) {
    out.add_double(tag, value);
  } else if constexpr (std::same_as<Value, std::string>) {
    out.add_bytes(tag, value);
  } else if constexpr (Repeated<Value>) {
    for (const auto& item : value) put(out, tag, item);
  } else {
    out.add_message(tag, encode(value));
  }
}

template <class Message>
std::string encode(const Message& message) {
  std::string bytes;
  protozero::pbf_writer out(bytes);
  list_fields(message, [&](uint32_t tag, const auto& value) { put(out, tag, value); });
  return bytes;
}

// Calls `use` for each field. It returns false for one that it did not consume.
template <class Use>
void read_fields(Bytes message, const Use& use) {
  try {
    for (protozero::pbf_reader in(message.data(), message.size()); in.next();)
      if (!use(in)) in.skip();
  } catch (const protozero::exception&) {
    fail_as_damaged("a message is malformed");
  }
}

protozero::pbf_reader& expect(protozero::pbf_reader& in, pbf_wire_type type) {
  if (in.wire_type() != type) fail_as_damaged("a field has the wrong type");
  return in;
}

Bytes get_bytes(protozero::pbf_reader& in) {
  const protozero::data_view view = expect(in, pbf_wire_type::length_delimited).get_view();
  return {view.data(), view.size()};
}

template <class Message>
void decode(Bytes bytes, Message& message);

template <class Value>
void get(protozero::pbf_reader& in, Value& value) {
  if constexpr (Integer<Value>) {
    value = static_cast<Value>(expect(in, pbf_wire_type::varint).get_uint64());
  } else if constexpr (std::same_as<Value, double>) {
    value = expect(in, pbf_wire_type::fixed64).get_double();
  } else if constexpr (std::same_as<Value, std::string>) {
    value = get_bytes(in);
  } else if constexpr (requires { typename Value::mapped_type; }) {
    std::pair<typename Value::key_type, typename Value::mapped_type> entry{};
    get(in, entry);
    value.insert(std::move(entry));
  } else if constexpr (Repeated<Value>) {
    get(in, value.emplace_back());
  } else {
    decode(get_bytes(in), value);
  }
}

template <class Message>
void decode(Bytes bytes, Message& message) {
  read_fields(bytes, [&](protozero::pbf_reader& in) {
    const uint32_t found = in.tag();
    bool is_known = false;
    list_fields(message, [&](uint32_t tag, auto& value) {
      if (tag == found) get(in, value);
      is_known |= tag == found;
    });
    return is_known;
  });
}

}  // namespace

std::string encode_description(const StoredDescription& description) { return encode(description); }

StoredDescription decode_description(Bytes message) {
  StoredDescription description{.plan = {.stacks = true}};
  decode(message, description);
  return description;
}

std::string encode_strings(std::span<const std::string_view> strings) {
  std::string bytes;
  protozero::pbf_writer out(bytes);
  for (const std::string_view text : strings) out.add_bytes(1, text.data(), text.size());
  return bytes;
}

std::vector<std::string_view> decode_strings(Bytes message) {
  std::vector<std::string_view> strings;
  read_fields(message, [&](protozero::pbf_reader& in) {
    if (in.tag() != 1) return false;
    strings.push_back(get_bytes(in));
    return true;
  });
  return strings;
}

std::string encode_columns(const Columns& columns) {
  std::string bytes;
  protozero::pbf_writer out(bytes);
  for (uint32_t column = 0; column < columns.size(); ++column)
    out.add_packed_uint64(column + 1, columns[column].begin(), columns[column].end());
  return bytes;
}

Columns decode_columns(Bytes message, size_t count) {
  Columns columns(count);
  read_fields(message, [&](protozero::pbf_reader& in) {
    if (in.tag() > count) return false;
    std::vector<uint64_t>& column = columns[in.tag() - 1];
    const auto values = expect(in, pbf_wire_type::length_delimited).get_packed_uint64();
    column.reserve(values.size());
    for (const uint64_t value : values) column.push_back(value);
    return true;
  });
  return columns;
}

}  // namespace perfmill
