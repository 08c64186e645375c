import picocolors from "picocolors";
import { attempt } from "../errors.ts";

export type Paint = (text: string) => string;

/** What the output may use. */
export interface Terminal {
  width: number;
  bold: Paint;
  dim: Paint;
  accent: Paint;
  warning: Paint;
  alarm: Paint;
  /** Paths below this folder are shown without it. */
  folder: string;
}

const PIPE_WIDTH = 110;
const NARROWEST = 50;

export function terminalOf(stream: { isTTY?: boolean; columns?: number }, env: NodeJS.ProcessEnv): Terminal {
  const colours = picocolors.createColors(Boolean(stream.isTTY) && !env.NO_COLOR && env.TERM !== "dumb");
  const { bold, dim, cyan: accent, yellow: warning, red: alarm } = colours;
  const width = Math.max(stream.columns || PIPE_WIDTH, NARROWEST);
  return { width, bold, dim, accent, warning, alarm, folder: currentFolder() };
}

/** The folder may have been deleted. */
function currentFolder(): string {
  return attempt(() => process.cwd()) ?? "/";
}
