import { plainName } from "../function-name.ts";

/** Without the inner namespaces of Thrust and CUB, which would fill a column. */
export const plainKernel = (name: string): string => plainName(name).replace(/^(cub|thrust)::.*::/, "$1::");

/** To a tenth of a percent, since 12.5% is a common answer. */
export const formatPercent = (share: number | null): string =>
  share === null ? "-" : `${Number((share * 100).toFixed(1))}%`;

export const formatTimes = (ratio: number | null): string =>
  ratio === null ? "-" : `${Number(ratio.toPrecision(3)).toLocaleString("en-US")}x`;

/** For each value of `access_blocks.doubt`, why such a block is not judged for its size or its life. */
export const DOUBTS: Record<string, string> = {
  segment: "a pool hands it out in parts",
  array: "it is an array, which has no addresses",
  host: "the host's accesses are not seen",
  shared: "others can reach it",
  captured: "a graph may use its address",
  undercounted: "not all that was touched is known",
  "cut-short": "the program had not finished, and might have used it later",
  library: "a library keeps it for the largest call that may come",
  unmeasured: "a kernel was not fully measured while it was live",
};
