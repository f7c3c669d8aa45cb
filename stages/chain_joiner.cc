#include "stages/chain_joiner.h"

namespace perfmill {

void ChainJoiner::want(const side_band::WantedChain& wanted) {
  samples_[{wanted.tid, wanted.cookie}].push_back({wanted.chunk, wanted.sample});
  ++wanted.chunk->awaited_chains;
}

void ChainJoiner::supply(const side_band::DeferredFrames& chain, Moment moment,
                         std::vector<ChunkPtr>& ready) {
  const auto waiting = samples_.find(TaskKey{chain.tid, chain.cookie});
  if (waiting == samples_.end()) return;
  std::shared_ptr<const Chunk::FarChain> copy;
  for (const auto& [chunk, position] : waiting->second) {
    if (chunk->ordinal != chain.near_to) {
      if (!copy) copy = std::make_shared<const Chunk::FarChain>(std::string(chain.frames), moment);
      chunk->far_chains.emplace(position, copy);
    }
    if (--chunk->awaited_chains > 0) continue;
    if (auto held = held_.extract(chunk->ordinal)) ready.push_back(std::move(held.mapped()));
  }
  samples_.erase(waiting);
}

void ChainJoiner::pass_on(const ChunkPtr& chunk, std::vector<ChunkPtr>& ready) {
  if (chunk->awaited_chains == 0) return ready.push_back(chunk);
  held_.emplace(chunk->ordinal, chunk);
}

void ChainJoiner::give_up(std::vector<ChunkPtr>& ready) {
  for (const auto& [key, waiting] : std::exchange(samples_, {}))
    for (const auto& [chunk, position] : waiting) chunk->far_chains.emplace(position, nullptr);
  for (auto& [ordinal, chunk] : std::exchange(held_, {})) ready.push_back(std::move(chunk));
}

}  // namespace perfmill
