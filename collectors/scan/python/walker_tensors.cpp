// How the walker finds the blocks that PyTorch's tensors keep. It reads their fields exactly, since the padding of
// PyTorch's many small structures is full of old pointers to each other.
#include <algorithm>
#include <utility>

#include "scan/python/torch.h"
#include "scan/python/walker.h"

namespace tidemark::scan {

void Walker::readTensor(Object tensor, PathIndex path) {
  const char* impl = torch::implOf(tensor);
  const auto [gradient, node] = torch::autogradOf(impl);
  const auto claimData = [&](const char* of, Segment segment) {
    const uintptr_t address = torch::dataOf(of);
    if (marker_.pools.isUnreached(address))
      marker_.pools.claim(address, marker_.holders, paths_.holderOf(paths_.child(path, segment, nullptr), UINT64_MAX));
  };
  claimData(impl, {});
  claimData(gradient, {Segment::Form::Member, "grad"});
  if (node != nullptr) graphs_.add({node, path});
}

// This comes after the walk, so that a tensor with a name of its own keeps it. A graph that many tensors lead into
// goes to the outermost function, even a library's, since an inner one's argument is only its latest end.
void Walker::followGraphs() {
  std::sort(graphs_.begin(), graphs_.end(), [&](const Item& one, const Item& other) {
    return std::pair(paths_.rootOf(one.path), one.path) < std::pair(paths_.rootOf(other.path), other.path);
  });
  for (const auto& [root, path] : graphs_) {
    const HolderIndex holder = paths_.holderOf(path, UINT64_MAX);
    for (nodes_.add(root); nodes_.size() > 0 && reads_.step();) {
      const char* node = nodes_.pop();
      if (node == nullptr || exchange(seenNodes_[addressOf(node)], true)) continue;
      reads_.attempt([&] {
        const uint64_t number =
            torch::readNode(node, [&](const char* next) { return nodes_.add(next), reads_.step(); });
        marker_.pools.claimSavedBy(number, marker_.holders, holder);
      });
    }
  }
  graphs_.resize(0);
}

}  // namespace tidemark::scan
