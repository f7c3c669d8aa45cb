#include "pipeline/cli/timings_text.h"

#include "core/base/text.h"

namespace perfmill {

std::string timings_text(const Timings& timings, size_t jobs) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"open", "read", "decode", "track", "shard", "symbols", "merge", "view"});
  const auto seconds = [](Nanoseconds time) { return std::chrono::duration<double>(time).count(); };
  std::string text = fmt::format("{:<10}{:>10}{:>10}{:>12}\n", "stage", "wall s", "CPU s", "critical s");
  double work = 0;
  double critical = 0;
  for (size_t index = 0; index < names.size(); ++index) {
    const auto stage = static_cast<Stage>(index);
    const Timings::Totals totals = timings.totals(stage);
    // These run many tasks at once, so only their longest is on the path.
    const bool is_concurrent = stage == Stage::decode || stage == Stage::shard || stage == Stage::symbols;
    const double on_path = seconds(is_concurrent ? totals.longest : totals.serial);
    append_format(text, "{:<10}{:10.3f}{:10.3f}{:12.3f}\n", names[index], seconds(totals.wall),
                  seconds(totals.cpu), on_path);
    work += seconds(totals.cpu);
    critical += on_path;
  }
  append_format(text, "{:<10}{:10.3f}{:10.3f}{:12.3f}  on {} threads\n", "total", seconds(timings.elapsed()),
                work, critical, jobs);
  append_format(text, "waiting for locks and for other threads' loads: {:.3f} s of CPU\n",
                seconds(timings.totals(Stage::lock_wait).cpu));
  const double share = work > 0 ? critical / work : 1;
  const auto bound = [&](double cores) { return 1 / (share + (1 - share) / cores); };
  append_format(text,
                "serial share {:.2f}%; modelled speed-up at most {:.1f}x on 16 cores and {:.1f}x on 64\n",
                100 * share, bound(16), bound(64));
  return text;
}

}  // namespace perfmill
