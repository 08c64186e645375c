/** The GPU frameworks that keep a pool of their own, by the `owner` of that pool in the profile. */

export interface Framework {
  name: string;
  /** Its Python packages, if the collectors have hooks for its pool. Without hooks, only its segments are known. */
  hookedPackages?: string[];
  /** Whether a native frame is in its pool's code, by the names of the binary and the function. */
  isPoolFrame(binary: string, name: string): boolean;
  /** The warning for a process in which it took GPU memory and reported no block. */
  unseenWarning?: string;
  /** What findings tell its users to do. */
  advice?: FrameworkAdvice;
}

export interface FrameworkAdvice {
  pinUpload: string;
  pinDownload: string;
  defragment: string;
  /** The settings that limit its pool. */
  limits: string;
}

export const FRAMEWORKS: Record<string, Framework> = {
  pytorch: {
    name: "PyTorch",
    hookedPackages: ["torch"],
    isPoolFrame: (binary) => binary.startsWith("libc10_cuda."),
    unseenWarning:
      "PyTorch took GPU memory without reporting any tensor, so there is no pool space: its caching is turned off " +
      "(PYTORCH_NO_CUDA_MEMORY_CACHING), or it was loaded with RTLD_DEEPBIND. The device space is whole",
    advice: {
      pinUpload: "pin_memory=True in a DataLoader or tensor",
      pinDownload: "a tensor with pin_memory=True, and copy_()",
      defragment: "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
      limits: "set_per_process_memory_fraction",
    },
  },
  cupy: {
    name: "CuPy",
    hookedPackages: ["cupy", "cupyx"],
    isPoolFrame: (_, name) => name.includes("cupy") && name.includes("SingleDeviceMemoryPool"),
    advice: {
      pinUpload: "cupyx.empty_pinned, and set()",
      pinDownload: "cupyx.empty_pinned, and get(out=...)",
      defragment: "Call free_all_blocks() between arrays of different sizes",
      limits: "set_limit or CUPY_GPU_MEMORY_LIMIT",
    },
  },
  jax: {
    name: "JAX",
    isPoolFrame: (binary, name) => /xla|jax|pjrt/.test(binary) && name.includes("BFCAllocator"),
    unseenWarning:
      "JAX reserves GPU memory in a pool that cannot be seen into, so its arrays are missing; " +
      "set XLA_PYTHON_CLIENT_ALLOCATOR=platform to have each show in the device space",
  },
};

export const HOOKED_FRAMEWORKS = Object.keys(FRAMEWORKS).filter((owner) => FRAMEWORKS[owner]!.hookedPackages);

export function frameworkName(owner: string): string {
  return FRAMEWORKS[owner]?.name ?? owner;
}

/** A framework's own advice, or without one that of each framework, as in "in PyTorch, this; in CuPy, that". */
export function frameworkAdvice(owner: string | null, topic: keyof FrameworkAdvice): string {
  const each = Object.values(FRAMEWORKS).flatMap(({ name, advice }) => (advice ? `in ${name}, ${advice[topic]}` : []));
  return FRAMEWORKS[owner ?? ""]?.advice?.[topic] ?? each.join("; ");
}
