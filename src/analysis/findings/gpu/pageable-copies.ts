import type { Rule } from "../finding.ts";
import { copiesOf, findingOf } from "./culprits.ts";
import { pageableLines, pinningAdvice, RECURS, slowness } from "./pageable.ts";

export const pageableCopies: Rule = async (selection) => {
  const lines = await pageableLines(selection, `NOT meantAsync AND ${RECURS}`);
  return lines.map((line) =>
    findingOf("pageable-copies", line, {
      evidence: `${copiesOf(line)} ${line.direction === "h2d" ? "from" : "to"} pageable memory took ${slowness(line)}`,
      advice: `${pinningAdvice(line)} Pinned memory cannot be swapped out, so pin only what is copied often.`,
    }),
  );
};
