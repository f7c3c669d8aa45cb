#include "pipeline/cli/progress_bar.h"

namespace perfmill {
namespace {

// Also the first wait, so that a quick run shows nothing.
constexpr std::chrono::milliseconds redraw_interval{150};
constexpr std::string_view clear_line = "\r\x1b[K";

}  // namespace

ProgressBar::ProgressBar(std::span<const Input> inputs, Session& session, Output* terminal)
    : session_(session), terminal_(terminal), next_draw_(std::chrono::steady_clock::now() + redraw_interval) {
  if (!terminal_) return;
  for (const Input& input : inputs) total_ += input.size();
  session_.on_progress = [this](uint64_t bytes) { advance(bytes); };
}

ProgressBar::~ProgressBar() {
  if (terminal_) session_.on_progress = nullptr;
  if (is_drawn_) draw(clear_line);
}

void ProgressBar::advance(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  done_ += bytes;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + redraw_interval;
  constexpr uint64_t width = 30;
  const std::string bar = done_ > total_ || total_ == 0
                              ? ""
                              : fmt::format("[{:<{}}] {:3}%  ", std::string(done_ * width / total_, '#'),
                                            width, done_ * 100 / total_);
  draw(fmt::format("{}{}{} MB read", clear_line, bar, done_ >> 20));
}

void ProgressBar::draw(std::string_view text) noexcept {
  Commentary(*terminal_).write(text);
  is_drawn_ = true;
}

}  // namespace perfmill
