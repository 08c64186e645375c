import type { Rule } from "../finding.ts";
import { copiesOf, findingOf } from "./culprits.ts";
import { pageableLines, pinningAdvice, RECURS, slowness } from "./pageable.ts";

export const pageableAsync: Rule = async (selection) => {
  const lines = await pageableLines(selection, `meantAsync AND (NOT throughLibrary OR ${RECURS})`);
  return lines.map((line) =>
    findingOf("pageable-async", line, {
      evidence: `${copiesOf(line)} used the asynchronous call on pageable memory, which makes it block: ${slowness(line)}`,
      advice: `${pinningAdvice(line)} The call then returns before the copy ends, so wait for its stream before the host ${line.direction === "h2d" ? "changes" : "reads"} or frees the buffer.`,
    }),
  );
};
