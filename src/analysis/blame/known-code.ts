/** What is known about code that is not the user's: where it is installed, and what it is called. */

const anyOf = (...patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join("|"));

/** Trees that package managers and vendors fill. */
const PACKAGE_TREE = anyOf(
  /\/(?:site|dist)-packages\//,
  /\/lib(?:64)?\/python\d[\d.]*t?\//,
  /\/\.?(?:(?:ana|mini)?conda|miniforge|mambaforge|(?:micro)?mamba|pixi|pyenv|rustup|conan)\d?\//,
  /\/envs\/[^/]+\/(?:lib|bin|include|targets|\w+-conda-[\w-]+)\//,
  /\/opt\/spack\/|\/spack-stage|\/easybuild\/|\/vcpkg_installed\/|\/\.cargo\/(?:registry|git)\//,
  /\/cuda(?:-[\d.]+)?\/(?:bin\/\.\.\/+)?(?:targets|extras|lib64)\//,
  /^\/(?:nix|gnu)\/store\/|^\/(?:snap|cvmfs)\//,
  /^\/opt\/(?:intel|nvidia|rocm|cray|rh|ohpc|amazon|hpcx)[^/]*\//,
);

export const INSTALLED_MODULE = anyOf(
  PACKAGE_TREE,
  /^\/(?:usr\/)?(?:lib\w*|s?bin|share)\//,
  /^\/(?:usr\/local|opt)\/(?:.*\/)?lib(?:64)?\//,
);

export const INSTALLED_SOURCE = anyOf(
  PACKAGE_TREE,
  /^\/usr\/(?:local\/)?(?:include|lib\w*|share|src\/debug|cuda[^/]*)\//,
  // Header libraries that projects keep a copy of, and whatever CMake fetches.
  /\/Eigen\/(?:CXX11\/)?src\/|\/_deps\/[^/]+-src\//,
  /\/include\/(?:c\+\+|thrust|cub|cccl|cuda\/std|boost|eigen3)\/|\/lib(?:64)?\/(?:gcc|clang)\//,
  /\/cuda(?:-[\d.]+)?\/include\/(?:cuda|crt\/)|(?:^|\/)cuda_runtime(?:_api)?\.h$|\/tmpxft_|\.cudafe1\./,
  /^\/rustc\/|^\/rust\/deps\/|^library\/(?:std|core|alloc)\/|\/rustlib\/src\//,
  /\/(?:libstdc\+\+-v3|libgfortran|libgomp|libgcc|sysdeps)\/|(?:^|\/)tidemark\.h$/,
);

export const GENERATED_SOURCE = anyOf(
  // Python code without a file, other than what was typed at a prompt.
  /^<(?!stdin|console|i?python-input|input|cell|command-)/,
  // What torch.compile writes, which it names by a hash.
  /\/[a-z2-7]{2}\/c[a-z2-7]{51}\.py$/,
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

/** Functions that only hand a block to their caller. These names count even in the user's own files. */
export const ALLOCATOR_WRAPPER = anyOf(
  /(?:^|::)operator new\b|(?:^|::)__(?:rust|rdl|rg)_\w*alloc/,
  /^_*(?:x|e|g_|g_try_|(?:safe|checked|must|my|aligned|mm)_?|wrap_)?(?:[mc]alloc|realloc|strn?dup|memdup|memalign|aligned_alloc)(?:0|_n|0_n|_?array|_aligned|_checked|_or_(?:die|abort|exit)|_wrapper)?$/,
  // What gfortran generates to copy and finalise a derived type.
  /::__(?:copy|final)_\w+$/,
  // What Rust derives, at the line of a type's definition.
  / as core::clone::Clone>::clone$/,
  /^_*(?:GI_+)?(?:libc_)?(?:v?asprintf(?:_internal|_chk)?|wcsdup|strn?dup|reallocarray)$/,
);

/** An allocator of containers, or a memory resource: a wrapper if the standard library calls it. */
export const ALLOCATE_METHOD = /::(?:do_)?allocate(?:_at_least)?$/;

/** A class that is a program's allocation layer, if the whole program calls it. */
export const MEMORY_CLASS = /^(?:.*::)?(?:Memory(?:Manager|Pool)?|Allocator)::/;
/** Likewise a function. */
export const POSSIBLE_WRAPPER = anyOf(MEMORY_CLASS, /(?:[mc]|re)alloc|(?:M|C|Re)alloc|[aA]lloc(?:ate)?$/);

/** In a library a name is all there is to go by, and a wider guess costs only one frame. */
export const LIBRARY_WRAPPER =
  /(?:[mc]|re|_|::|^x?)alloc|Alloc|Malloc|[cC]alloc|Realloc|strn?dup|^os::\w*commit_memory/;

/** The frame of an address in no loaded file, such as a JIT's. */
export const UNKNOWN_CODE = "[unknown code]";

/** Work that a runtime does once, and whose blocks it keeps on purpose. */
export const SETUP_MODULE = /^(?:ld(?:-|\.so|64)|lib(?:gomp|i?omp5?|nss_\w+)[.-])/;
export const SETUP_FUNCTION = anyOf(
  /^P?MPI_Init|^p?mpi_init|^Py_Initialize|^PyImport_|^_find_and_load/,
  // Before it stops the program, gfortran's runtime reads the debug information for a backtrace.
  /^_gfortran_(?:os_error|runtime_error|error_stop|abort|backtrace)/,
  /^_*(?:GI_+)?(?:dlopen|setlocale|newlocale|tzset|pthread_create|pthread_once|IO_file_doallocate)/,
);
