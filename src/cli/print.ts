/** Prints the text, or saves it as `output`. */
export async function print(text: string, output?: string): Promise<void> {
  if (output === undefined) return void process.stdout.write(text);
  const { writeOutput } = await import("../formats/export/output.ts");
  await writeOutput(output, false, async function* () {
    yield text;
  });
}
