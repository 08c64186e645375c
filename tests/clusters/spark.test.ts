import { cpSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findProgram } from "../../src/find-program.ts";
import { compile, execute, output, ROOT, scratch, TIDEMARK, tidemarkJson } from "../support/index.ts";
import { MPI_ENV } from "./support.ts";

// Opt-in: it runs where spark-submit is on PATH.
test.runIf(findProgram("spark-submit"))(
  "Spark's small profile gives DuckDB's answers on the whole",
  { timeout: 900_000 },
  () => {
    const [whole, small] = [join(scratch(), "job [1].tidemark"), join(scratch(), "small.tidemark")];
    const program = compile("tests/clusters/uneven.c", [], { compiler: "mpicc.mpich" });
    output(["mpirun.mpich", "-np", "8", TIDEMARK, "run", "-o", whole, "--", program], { env: MPI_ENV });
    const settings = ["spark.ui.enabled=false", "spark.sql.shuffle.partitions=2", "spark.sql.codegen.wholeStage=false"];
    const job = [...settings.flatMap((setting) => ["--conf", setting]), join(ROOT, "python/spark/reduce_ranks.py")];
    const submit = () =>
      execute(["spark-submit", "--master", "local[1]", ...job, whole, small], {
        cwd: scratch(),
        env: { SPARK_LOCAL_IP: "127.0.0.1" },
        timeout: 800_000,
      });
    const refused = submit();
    expect([refused.status, refused.stdout + refused.stderr]).toEqual([2, expect.stringContaining("tidemark finish")]);
    output([TIDEMARK, "finish", whole]);
    const [sites, away] = [join(whole, "sites"), join(scratch(), "sites")];
    renameSync(sites, away);
    const lacking = submit();
    expect([lacking.status, lacking.stdout + lacking.stderr]).toEqual([2, expect.stringMatching(/sites.* is missing/)]);
    renameSync(away, sites);
    cpSync(join(sites, readdirSync(sites)[0]!), join(sites, "stray.parquet"));
    const { status, stdout } = submit();
    expect(status, stdout).toBe(0);

    const answers = (profile: string) => {
      const { spaces, ranks } = tidemarkJson(["report", profile]);
      const { least, median, most } = ranks.spreads[0];
      const sql = (text: string) => tidemarkJson(["query", profile, `SELECT ${text} GROUP BY ALL ORDER BY ALL`]);
      return {
        spaces,
        peaks: [least, median, most],
        stacks: sql(`space, stack_id, function, line, sum(count), sum(bytes), sum(leaked_bytes), sum(at_peak_bytes),
        max(own_peak_bytes), min(min_size) FROM site_lines`),
        history: sql("function, sum(bytes), sum(freed_count) FROM line_history"),
        sizes: sql("size, sum(count) FROM sizes"),
      };
    };
    expect(answers(small)).toEqual(answers(whole));
    const { processes, warnings } = tidemarkJson(["report", small]);
    expect(processes.length).toBeLessThan(8);
    expect(warnings.map(({ code }) => code)).toContain("reduced");
    expect(warnings.map(({ code }) => code)).not.toContain("ranks-missing");
  },
);
