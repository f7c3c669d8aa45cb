#include "core/format/tracepoints.h"

#include <absl/strings/ascii.h>

#include <mutex>
#include <ranges>

#include "core/base/hash.h"
#include "core/base/regex.h"
#include "core/base/text.h"
extern "C" {
#include <traceevent/event-parse.h>
}

namespace perfmill {
namespace {

std::string take_c_string(Cursor& in) {
  const size_t length = in.rest().find('\0');
  return std::string(in.take_text(length == Bytes::npos ? length : length + 1));
}

tep_event* find_event(tep_handle* formats, uint64_t id) {
  return id <= INT32_MAX ? tep_find_event(formats, static_cast<int>(id)) : nullptr;
}

// libtraceevent trusts the payload, so every field must be known to lie inside it.
bool fits(const tep_event& event, const Cursor& payload) {
  for (const tep_format_field* field = event.format.fields; field; field = field->next) {
    if (field->offset < 0 || field->size < 0) return false;
    size_t end = static_cast<size_t>(field->offset) + static_cast<size_t>(field->size);
    if (end <= payload.remaining() && (field->flags & TEP_FIELD_IS_DYNAMIC) != 0) {
      const auto place = payload.peek<uint32_t>(static_cast<size_t>(field->offset));
      end = ((field->flags & TEP_FIELD_IS_RELATIVE) != 0 ? end : 0) + (place & UINT16_MAX) + (place >> 16);
    }
    if (end > payload.remaining()) return false;
  }
  return true;
}

// The kernel's formats divide by a number, which may be cast, or by a sizeof.
bool may_divide_by_zero(std::string_view print_format) {
  constexpr size_t longest_divisor = 64;
  static const Regex safe_divisor(R"(^[ (]*([a-z_][a-z0-9_ ]*\)[ (]*)*(sizeof|[1-9]|0[xX]0*[1-9a-fA-F]))");
  bool is_quoted = false;
  for (size_t index = 0; index < print_format.size(); ++index) {
    const char character = print_format[index];
    index += character == '\\' ? 1 : 0;
    is_quoted ^= character == '"';
    if (!is_quoted && (character == '/' || character == '%') &&
        !safe_divisor.found_in(print_format.substr(index + 1, longest_divisor)))
      return true;
  }
  return false;
}

// libtraceevent 1.7 crashes on stray bytes among the fields, on a division by zero, and on
// __print_flags(REC->name) unless it has a field of that name. Without its print format, such an event shows
// as a list of its fields.
std::string_view part_safe_to_parse(std::string_view format) {
  const std::string_view fields = format.substr(0, std::min(format.find("print fmt"), format.find("->")));
  const auto is_text = [](char byte) { return absl::ascii_isgraph(byte) || absl::ascii_isspace(byte); };
  if (!std::ranges::all_of(fields, is_text)) return {};
  if (may_divide_by_zero(format.substr(fields.size()))) return fields;
  const std::unique_ptr<tep_handle, void (*)(tep_handle*)> trial(tep_alloc(), tep_free);
  if (!trial) throw std::bad_alloc();
  tep_event* event = nullptr;
  tep_parse_format(trial.get(), &event, fields.data(), fields.size(), "");
  const auto is_in_name = [](char character) { return absl::ascii_isalnum(character) || character == '_'; };
  for (const auto& [before, after] : split(format, "->") | std::views::adjacent<2>) {
    const std::string name(std::from_range, trim(after) | std::views::take_while(is_in_name));
    if (trim(before).ends_with("REC") && !(event && tep_find_any_field(event, name.c_str()))) return fields;
  }
  return format;
}

struct FunctionSearch {
  Tracepoints::FindFunction find;
  std::optional<Tracepoints::Function> last;

  static char* resolve(void* self, unsigned long long* address, char** module) {
    auto& [find, last] = *static_cast<FunctionSearch*>(self);
    last = find(Address{*address});
    if (!last) return nullptr;
    *address = raw(last->start);
    *module = nullptr;
    return last->name.data();
  }
};

}  // namespace

Tracepoints::Tracepoints(const Metadata& metadata)
    : formats_(tep_alloc(), tep_free), prints_common_fields_(metadata.tracing_data.contains("->common_")) {
  if (!formats_) throw std::bad_alloc();
  // libtraceevent's parser keeps its state in globals.
  static std::mutex parser;
  const std::lock_guard lock(parser);
  tep_set_loglevel(TEP_LOG_NONE);
  read_formats(metadata.tracing_data);
}

// The layout is that of trace.dat, version 6.
void Tracepoints::read_formats(Bytes tracing_data) {
  Cursor start(tracing_data);
  if (start.take(10) != "\x17\x08\x44tracing") return;
  take_c_string(start);
  const bool is_big = start.read<uint8_t>() != 0;
  Cursor in(start.rest(), is_big ? std::endian::big : std::endian::little);
  tep_handle* formats = formats_.get();
  tep_set_file_bigendian(formats, is_big ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
  tep_set_local_bigendian(formats,
                          std::endian::native == std::endian::big ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
  tep_set_long_size(formats, in.read<uint8_t>());
  tep_set_page_size(formats, in.read<int32_t>());
  for (int header = 0; header < 2; ++header) {
    take_c_string(in);
    in.skip(in.read<uint64_t>());
  }
  const auto read_system = [&](const std::string& system) {
    for (auto count = in.read<uint32_t>(); count > 0 && in.ok(); --count) {
      const std::string format(part_safe_to_parse(in.take(in.read<uint64_t>())));
      if (in.ok()) tep_parse_event(formats, format.c_str(), format.size(), system.c_str());
    }
  };
  read_system("ftrace");
  for (auto count = in.read<uint32_t>(); count > 0 && in.ok(); --count) read_system(take_c_string(in));
  in.skip(in.read<uint32_t>());
  const std::string printk_formats(in.take(in.read<uint32_t>()));
  if (!printk_formats.empty()) tep_parse_printk_formats(formats, printk_formats.c_str());
}

std::string Tracepoints::name(uint64_t id) const {
  const tep_event* event = find_event(formats_.get(), id);
  return event ? fmt::format("{}:{}", event->system, event->name) : "";
}

std::string Tracepoints::print(uint64_t id, Bytes payload, FindFunction find_function) const {
  const tep_event* event = find_event(formats_.get(), id);
  const Cursor in(payload, tep_is_file_bigendian(formats_.get()) ? std::endian::big : std::endian::little);
  // The library picks the format by the payload's first field.
  if (!event || in.peek<uint16_t>(0) != id || !fits(*event, in)) return "N/A";
  std::string terminated(payload);
  tep_record record{};
  record.data = terminated.data();
  record.size = static_cast<int>(terminated.size());
  FunctionSearch search{find_function};
  tep_set_function_resolver(formats_.get(), FunctionSearch::resolve, &search);
  trace_seq text{};
  trace_seq_init(&text);
  tep_print_event(formats_.get(), &text, &record, "%s", TEP_PRINT_INFO);
  std::string printed(text.buffer, text.len);
  trace_seq_destroy(&text);
  return printed;
}

uint64_t Tracepoints::hash_of_text(uint64_t id, Bytes payload) const {
  // A payload starts with its type, and then the flags and pid of whoever fired it.
  constexpr size_t common_size = 8;
  const size_t skipped = prints_common_fields_ || payload.size() < common_size ? 0 : common_size;
  return hash_combine(hash_combine(hash_bytes(payload.substr(skipped)), id),
                      Cursor(payload).peek<uint16_t>(0) | skipped << 16);
}

std::string tracing_data_of(std::string_view system, std::string_view format) {
  constexpr std::string_view page_header =
      "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n\tfield: local_t "
      "commit;\toffset:8;\tsize:8;\tsigned:1;\n";
  ByteWriter out(std::endian::little);
  out.put_bytes("\x17\x08\x44tracing0.6").put('\0', '\0', uint8_t{sizeof(uint64_t)}, 4096);
  out.put_bytes("header_page").put('\0', uint64_t{page_header.size()}).put_bytes(page_header);
  out.put_bytes("header_event").put('\0', uint64_t{0});
  // None of ftrace's own, one system with one format, and no kallsyms, printk formats or command lines.
  out.put(0, 1)
      .put_bytes(system)
      .put('\0', 1, uint64_t{format.size()})
      .put_bytes(format)
      .put(0, 0, uint64_t{0});
  return out.bytes;
}

}  // namespace perfmill
