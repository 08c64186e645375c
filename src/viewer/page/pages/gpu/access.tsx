import type { JSX } from "preact";
import type { ViewName } from "../../../../analysis/views/index.ts";
import { useAnswer } from "../../client.ts";
import { Pending } from "../../parts/card.tsx";
import { ViewCard } from "../../parts/view.tsx";
import { NoGpuData } from "./common.tsx";
import { LivesCard } from "./lives.tsx";

export function AccessPage(): JSX.Element {
  const reply = useAnswer("access");
  if (reply.answer === undefined) return <Pending reply={reply} />;
  if (reply.answer === null) return <NoGpuData title="Kernels' accesses" flag="--trace kernel-access" />;
  const { lives, tables } = reply.answer;
  return (
    <>
      {lives.map((each) => (
        <LivesCard lives={each} />
      ))}
      {Object.entries(tables).map(([by, table]) => (
        <ViewCard<object> by={by as ViewName} {...table} first={15} />
      ))}
    </>
  );
}
