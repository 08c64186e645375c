/** The GPU frameworks. The key of one that keeps a pool is the `owner` of that pool in the profile. */

export interface Framework {
  name: string;
  /** Matches the path of a source file or binary of its own, or else the name of a function. */
  code: RegExp;
  /** Its Python packages, if the collectors have hooks for its pool. Without hooks, only its segments are known. */
  hookedPackages?: string[];
  /** Whether a native frame is in its pool's code, by the names of the binary and the function. */
  isPoolFrame?(binary: string, name: string): boolean;
  /** That code runs only for its pool, so there is one even if no block was reported. It keeps every segment. */
  isAlwaysPooled?: true;
  /** The warning for a process in which it took GPU memory and reported no block. */
  unseenWarning?: string;
  /** What cannot be told of its blocks, where their categories are shown. */
  untold?: string;
  /** What findings tell its users to do. */
  advice?: FrameworkAdvice;
}

export interface FrameworkAdvice {
  /** How to get pinned memory, and copy to or from it. */
  pinUpload?: string;
  pinDownload?: string;
  /** What lets a copy run beside kernels. */
  overlap?: string;
  /** Whole sentences: how to merge small copies, to stop asking the driver for each block, and to give a block up. */
  gather?: string;
  reuse?: string;
  release?: string;
  /** A sentence on the copies that its users do not see in their code. */
  hiddenCopies?: string;
  defragment?: string;
  /** The settings that limit its pool. */
  limits?: string;
}

export const FRAMEWORKS: Record<string, Framework> = {
  pytorch: {
    name: "PyTorch",
    code: /-packages\/torch\/|\/lib(?:torch|c10)\w*\.so/,
    hookedPackages: ["torch"],
    isPoolFrame: (binary) => binary.startsWith("libc10_cuda."),
    unseenWarning:
      "PyTorch took GPU memory without reporting any tensor, so there is no pool space: its caching is turned off " +
      "(PYTORCH_NO_CUDA_MEMORY_CACHING), or it was loaded with RTLD_DEEPBIND. The device space is whole",
    advice: {
      pinUpload: "pin_memory=True in a DataLoader or tensor",
      pinDownload: "a tensor with pin_memory=True, and copy_()",
      overlap: "a side stream with non_blocking=True",
      gather: "Join the values where they are, with torch.stack or torch.cat, and move them as one tensor.",
      reuse:
        "Create the tensor once and reuse it, and leave PyTorch's cache on: a call of empty_cache() in a loop defeats it.",
      defragment: "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
      limits: "set_per_process_memory_fraction",
    },
  },
  cupy: {
    name: "CuPy",
    code: /-packages\/cupy(?:x|_backends)?\/|^cupy(?:x|_backends)?\./,
    hookedPackages: ["cupy", "cupyx"],
    isPoolFrame: (_, name) => name.includes("cupy") && name.includes("SingleDeviceMemoryPool"),
    untold: "What CuPy's arrays are for is not known; `top --by holder --space pool` names their variables.",
    advice: {
      pinUpload: "cupyx.empty_pinned, and set()",
      pinDownload: "cupyx.empty_pinned, and get(out=...)",
      overlap: "a cupy.cuda.Stream(non_blocking=True)",
      gather: "Join the values where they are, with cupy.stack or numpy.stack, and move them as one array.",
      reuse:
        "Create the array once and pass it as out=, and leave CuPy's pool on: set_allocator(None), or free_all_blocks() in a loop, defeats it.",
      release: "Drop the last reference to an array, with `del`, to free it.",
      defragment: "Call free_all_blocks() between arrays of different sizes",
      limits: "set_limit or CUPY_GPU_MEMORY_LIMIT",
    },
  },
  jax: {
    name: "JAX",
    code: /-packages\/jax(?:lib)?\/|\/xla_cuda_plugin\.so/,
    hookedPackages: ["jax", "jaxlib"],
    isPoolFrame: (binary, name) => /xla|jax|pjrt/.test(binary) && name.includes("BFCAllocator"),
    isAlwaysPooled: true,
    unseenWarning:
      "this build of JAX could not be hooked, so its arrays are missing from the pool space; " +
      "set XLA_PYTHON_CLIENT_ALLOCATOR=platform to have each show in the device space",
    untold:
      "Which of JAX's arrays are parameters, gradients or optimizer state is not known: every result of a jitted function " +
      "counts as `outputs`, and every upload as `other`. Activations are among a function's `temporaries`.",
    advice: {
      pinUpload: 'jax.device_put to a sharding with memory_kind="pinned_host"',
      pinDownload: 'jax.device_put to a sharding with memory_kind="pinned_host"',
      overlap: "jax.device_put or copy_to_host_async() one round ahead",
      gather: "Join the values where they are, with jnp.stack or numpy.stack, and move them as one array.",
      reuse: "Unset XLA_PYTHON_CLIENT_ALLOCATOR, so that JAX keeps its memory in a pool.",
      release: "Drop the last reference to an array to free it, or let a jitted function reuse it with donate_argnums.",
      defragment: "Reuse arguments' memory with donate_argnums, leave XLA_PYTHON_CLIENT_PREALLOCATE on",
      limits: "XLA_PYTHON_CLIENT_MEM_FRACTION, which is 0.75 by default",
    },
  },
  numba: {
    name: "Numba",
    code: /-packages\/(?:numba_cuda|numba\/cuda)\//,
    advice: {
      pinUpload: "cuda.pinned_array, and copy_to_device()",
      pinDownload: "cuda.pinned_array, passed to copy_to_host()",
      overlap: "a cuda.stream() that is passed to each copy and launch",
      gather:
        "Each index into a device array is a copy: move the whole array, with copy_to_host() or copy_to_device().",
      reuse:
        "Numba has no pool, so each cuda.to_device, each cuda.device_array and each NumPy array that is passed to a kernel asks the driver. Make the device array once, and refill it with copy_to_device().",
      release: "Drop the last reference to a device array, with `del`, to free it.",
      hiddenCopies:
        "A NumPy array that is passed to a kernel goes both ways at each launch: pass a device array instead.",
    },
  },
  thrust: {
    name: "Thrust",
    code: /\/include\/(?:cccl\/)?thrust\/|^(?:void )?thrust::/,
    advice: {
      pinUpload: "cudaHostRegister on the vector's data()",
      pinDownload: "cudaHostRegister on the vector's data()",
      overlap: "cudaMemcpyAsync on a non-blocking stream, with thrust::cuda::par_nosync.on(stream) for the algorithms",
      gather:
        "Each element that the host reads or writes in a device_vector is a copy: move the range with thrust::copy.",
      reuse:
        "Make the device_vector once, outside the loop. An algorithm allocates its scratch space at each call, unless it is given a caching allocator, as in thrust::cuda::par(allocator).",
      release: "A device_vector keeps its memory until it is destroyed, or until shrink_to_fit() after clear().",
    },
  },
};

/** The file of the frames that tell what JAX allocated for, such as "temporaries of jit_step". */
export const XLA_SOURCE = "<xla>";
/** What torch.compile writes, which it names by a hash. */
export const COMPILED_SOURCE = /\/[a-z2-7]{2}\/c[a-z2-7]{51}\.py$/;

/** The functions that make cuBLAS's workspace. PyTorch keeps it for good, under whichever product ran first on a thread. */
export const MAKES_BLAS_WORKSPACE = /^at::cuda::getC(?:urrentCUDABlasHandle|UDABlasLtWorkspace)/;

/** Where torch.compile runs that code in CUDA graphs. */
export const GRAPH_TREES = "torch/_inductor/cudagraph_trees.py";

export const HOOKED_FRAMEWORKS = Object.keys(FRAMEWORKS).filter((owner) => FRAMEWORKS[owner]!.hookedPackages);

export function frameworkName(owner: string): string {
  return FRAMEWORKS[owner]?.name ?? owner;
}

/** None, or a note. */
export const untoldCategories = (owner: string): string[] => [FRAMEWORKS[owner]?.untold ?? []].flat();

/** The key of the framework that a frame belongs to. */
export function frameworkOfCode(frame: Record<"function" | "file" | "module", string | null>): string | undefined {
  const texts = [frame.function, frame.file, frame.module];
  return Object.keys(FRAMEWORKS).find((key) => texts.some((text) => text && FRAMEWORKS[key]!.code.test(text)));
}

/** A framework's own advice, or without one that of each framework, as in "in PyTorch, this; in CuPy, that". */
export function frameworkAdvice(owner: string | null, topic: keyof FrameworkAdvice): string {
  const each = Object.values(FRAMEWORKS).flatMap(({ name, advice }) =>
    advice?.[topic] ? `in ${name}, ${advice[topic]}` : [],
  );
  return FRAMEWORKS[owner ?? ""]?.advice?.[topic] ?? each.join("; ");
}
