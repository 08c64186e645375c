/** The GPU frameworks that keep a pool of their own, by the `owner` of that pool in the profile. */

export interface Framework {
  name: string;
  /** Its Python packages, if the collectors have hooks for its pool. Without hooks, only its segments are known. */
  hookedPackages?: string[];
}

export const FRAMEWORKS: Record<string, Framework> = {
  pytorch: { name: "PyTorch", hookedPackages: ["torch"] },
  cupy: { name: "CuPy", hookedPackages: ["cupy", "cupyx"] },
  jax: { name: "JAX" },
};

export const HOOKED_FRAMEWORKS = Object.keys(FRAMEWORKS).filter((owner) => FRAMEWORKS[owner]!.hookedPackages);

export function frameworkName(owner: string): string {
  return FRAMEWORKS[owner]?.name ?? owner;
}
