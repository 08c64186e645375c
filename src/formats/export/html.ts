/** The viewer and a profile's data in one file, which opens from disk. */
import { counted } from "../../analysis/units.ts";
import { Loader } from "../../viewer/datasets/loader.ts";
import { parseSourceMap } from "../../viewer/datasets/source-files.ts";
import { viewerDocument } from "../../viewer/document.ts";
import { embed } from "../../viewer/single-file/embed.ts";
import { writeState } from "../../viewer/state.ts";
import type { Exporter } from "./exporter.ts";

export const exporter: Exporter = async function* ({ selection, options, note }) {
  const loader = new Loader(selection.profile, selection.options, parseSourceMap(options.sourceMap ?? []));
  try {
    const embedded = await embed(loader, options.sources ?? true);
    const { leftOut, sources } = embedded;
    for (const sentence of leftOut) note(sentence);
    note(
      sources.length > 0
        ? `It embeds ${counted(sources.length, "source file")} (--no-sources embeds none):`
        : "It embeds no source file.",
    );
    for (const file of sources) note(file);
    yield viewerDocument({ ...embedded, start: writeState({ blame: options.blame }) });
  } finally {
    await loader.close();
  }
};
