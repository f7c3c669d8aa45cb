#include "core/base/lazy.h"

#include <oneapi/tbb/collaborative_call_once.h>

#include "core/base/timings.h"

namespace perfmill {

struct Once::Flag {
  tbb::collaborative_once_flag flag;
};

Once::Once() : flag_(std::make_unique<Flag>()) {}
Once::~Once() = default;

void Once::run_or_wait(absl::FunctionRef<void()> function) {
  claim();
  Timings* timings = StageTimer::current().timings;
  const StageTimer waiting(timings, Stage::lock_wait);
  tbb::collaborative_call_once(flag_->flag, [&] {
    const StageTimer loading(timings, Stage::symbols);
    function();
    done_.store(true, std::memory_order_release);
  });
}

}  // namespace perfmill
