#include "cuda/activity/constants.h"

#include "core/loader/loaded_file.h"
#include "core/text_buffer.h"
#include "cuda/support/elf.h"

namespace tidemark::cuda {
namespace {

// The bank of the program's own constants. The others hold parameters and the compiler's.
constexpr char kSection[] = ".nv.constant3";

struct Constant {
  uint64_t symbol;
  uint64_t bytes;
};

Map<Constant, bool> written;

void write(EventLog& eventLog, const char* name, uint64_t bytes) {
  const Ref symbol = eventLog.text(name);
  if (!written.get({symbol, bytes}))
    written.set({symbol, bytes}, eventLog.keep(CudaConstantRecord{{}, symbol, bytes}) != 0);
}

// Python may import a framework later.
bool mayLoadMuchCode() {
  const auto isLarge = [](dl_phdr_info* file, size_t, void*) -> int {
    const char* name = baseName(file->dlpi_name);
    return startsWith(name, "libcublas") || startsWith(name, "libcudnn") || startsWith(name, "libtorch") ||
           startsWith(name, "libpython");
  };
  return LoadedFile(firstLinkMap()).symbol("Py_IsInitialized") != nullptr || dl_iterate_phdr(isLarge, nullptr) != 0;
}

}  // namespace

// With this callback on, a small PyTorch model has 95 MiB more resident, which would count as the program's.
void followModules(CUpti_SubscriberHandle subscriber) {
  if (mayLoadMuchCode()) return;
  cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED);
}

void onModuleLoaded(const Entry& entry, const CUpti_ModuleResourceData& module) {
  const Elf elf(module.pCubin, module.cubinSize);
  const size_t bank = elf.find(kSection);
  const size_t table = bank != 0 ? elf.find(".symtab") : 0;
  if (table == 0) return;
  const Span<char> names = elf.contents<char>(elf.sections.items[table].sh_link);
  if (names.items == nullptr || names.size == 0 || names.items[names.size - 1] != 0) return;
  for (const Elf64_Sym& symbol : elf.contents<Elf64_Sym>(table)) {
    if (symbol.st_shndx != bank || symbol.st_size == 0 || symbol.st_name >= names.size) continue;
    write(*entry.write(), names.items + symbol.st_name, symbol.st_size);
  }
}

}  // namespace tidemark::cuda
