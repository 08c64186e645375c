/** What the code that is not the user's is called. */

import { anyOf } from "../../installed-code.ts";
import { COMPILED_SOURCE } from "../../profile/frameworks.ts";

/** Tidemark's Python package, which a checkout has outside the folders where packages are installed. */
export const OWN_PACKAGE = /\/python\/tidemark\/\w+\.py$/;

/** As FILE:FUNCTION, what the `python -c` of a library's worker calls. pytest-xdist's workers are execnet's. */
export const WORKER_ENTRY =
  /\/(?:execnet\/gateway_base\.py:serve|multiprocess(?:ing)?\/(?:spawn\.py:spawn_main|(?:forkserver|resource_tracker)\.py:main))$/;

export const GENERATED_SOURCE = anyOf(
  // Python code without a file, other than what was typed at a prompt.
  /^<(?!stdin|console|i?python-input|input|cell|command-)/,
  COMPILED_SOURCE,
  // What PyTorch Geometric and TensorFlow's AutoGraph write to temporary files.
  /\/[\w.]+_[A-Z]\w*_(?:propagate|edge_updater)_\w{8}\.py$/,
  /\/__autograph_generated_file\w+\.py$/,
);

/** The headers of a language's own library: containers and smart pointers, which allocate on their user's behalf. */
export const STANDARD_HEADER =
  /\/include\/(?:[\w-]+\/)?c\+\+\/|\/libstdc\+\+-v3\/|^\/rustc\/|library\/(?:std|core|alloc)\/|cuda_runtime(?:_api)?\.h$/;

/** The file names of the C, C++ and Fortran runtimes, allocators and interpreters, wherever they are installed. */
export const RUNTIME_MODULE = anyOf(
  /^(?:ld|ld-linux[\w-]*|ld64|linux-vdso|libc|libm|libdl|librt|libpthread|libgcc_s)(?:-[\d.]+)?\.so/,
  /^lib(?:stdc\+\+|c\+\+(?:abi)?|gfortran|ifcore\w*|flang\w*|nvf|gomp|i?omp5?|std)(?:-[\da-f]+)*\.so/,
  /^lib(?:jemalloc|tcmalloc\w*|mimalloc|tbbmalloc\w*|tidemark[\w-]*)[.-]/,
  /^(?:lib)?python[\d.]*[dmt]*(?:\.so|$)/,
);

/** Runtimes whose functions allocate for their caller, and keep nothing. */
export const LANGUAGE_MODULE = /^lib(?:stdc\+\+|c\+\+|jemalloc|tcmalloc|mimalloc)/;

export const GPU_MODULE = /^lib(?:cuda|cudart|cupti|nvidia-[\w-]+)[.-]/;
/** nvcc links the CUDA runtime into the user's own binary. */
export const GPU_RUNTIME_FUNCTION = /^(?:cuda[A-Z]|cudart::|_*(?:lib)?cudart|__cuda|cuos[A-Z]|cupti[A-Z])/;

/** Standard-library code that is compiled into the user's binary, for when no source file says so. */
export const STANDARD_FUNCTION = anyOf(
  /^<?(?:std|__gnu_cxx|alloc|core|hashbrown|thrust|cub)::|^<\S+ as (?:std|alloc|core)::/,
  // Rust's methods of slices, and the traits that are declared inside them.
  /^<\[[^\]]*\]>::|^<\S+ as <\[_\]>::/,
  /^(?:_start$|__libc_|_gfortran|for_(?:de)?alloc|__cxa_)/,
);

/** What Cython and cgo generate around the user's code, and Go's runtime. */
export const GLUE_FUNCTION =
  /^__[pP]yx_|^(?:x?_cgo(?:exp)?_|crosscall|runtime[./]|internal\/)|\._(?:cgo(?:exp)?|C2?func)_/;

/** Functions that only hand a block to their caller. These names count even in the user's own files. */
export const ALLOCATOR_WRAPPER = anyOf(
  /(?:^|::)operator new\b|(?:^|::)__(?:rust|rdl|rg)_\w*alloc/,
  /^_*(?:x|e|g_|g_try_|(?:safe|checked|must|my|aligned|mm)_?|wrap_)?(?:[mc]alloc|realloc|strn?dup|memdup|memalign|aligned_alloc)(?:0|_n|0_n|_?array|_aligned|_checked|_or_(?:die|abort|exit)|_wrapper)?$/,
  // What gfortran generates to copy and finalise a derived type.
  /::__(?:copy|final)_\w+$/,
  // What Rust derives, at the line of a type's definition.
  / as core::clone::Clone>::clone$/,
  /::GlobalAlloc>::(?:alloc|alloc_zeroed|realloc)$/,
  /^_*(?:GI_+)?(?:libc_)?(?:v?asprintf(?:_internal|_chk)?|wcsdup|strn?dup|reallocarray)$/,
);

/** An allocator of containers, or a memory resource: a wrapper if the standard library calls it. */
export const ALLOCATE_METHOD = /::(?:do_)?allocate(?:_at_least)?$/;

/** Where no DWARF tells a wrapper by its signature: one that is named after malloc, or an allocator of C++. */
export const MALLOC_NAME = /(?:[mc]|re)alloc$|(?:M|C|Re)alloc$/;
export const ALLOCATE_NAME = /[aA]lloc(?:ate)?$|(?:^|::)(?:Memory(?:Manager|Pool)?|Allocator)::/;
/** The latter takes a size_t, or it is a template and takes any integer. */
export const TAKES_SIZE = /[( ]unsigned long[,)]|>\(.*\b(?:int|long)[,)]/;

/** OpenMP's allocators, whose blocks are their caller's although the rest of that runtime's are its own. */
export const OPENMP_ALLOCATOR = /^(?:omp_(?:aligned_)?(?:c|re)?alloc|GOMP_alloc)$/;

/** In a library a name is all there is to go by, and a wider guess costs only one frame. */
export const LIBRARY_WRAPPER =
  /(?:[mc]|re|_|::|^x?)alloc|Alloc|Malloc|[cC]alloc|Realloc|strn?dup|^os::\w*commit_memory/;

/** The frame of an address in no loaded file, such as a JIT's. */
export const UNKNOWN_CODE = "[unknown code]";

/** Work that a runtime does once, or once for each shape of a kernel, and whose blocks it keeps on purpose. */
export const SETUP_MODULE =
  /^(?:ld(?:-|\.so|64)|lib(?:gomp|i?omp5?|nss_\w+|nvrtc|nvJitLink|cudnn_(?:graph|heuristic|engines_\w+))[.-])/;
export const SETUP_FUNCTION = anyOf(
  /^P?MPI_Init|^p?mpi_init|^Py_Initialize|^PyImport_|^_find_and_load/,
  // Before it stops the program, gfortran's runtime reads the debug information for a backtrace.
  /^_gfortran_(?:os_error|runtime_error|error_stop|abort|backtrace)/,
  /^_*(?:GI_+)?(?:dlopen|setlocale|newlocale|tzset|pthread_create|pthread_once|IO_file_doallocate)/,
);
