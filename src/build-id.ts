/** scripts/build.js puts a hash of the bundle here, so that nothing which one build has cached is used by another. */
export const BUILD_ID: string = "unbundled-build";
