/** One line of `doctor`. Unless it is `ok`, its detail names the cause and the remedy. */
export interface Check {
  name: string;
  /** `warning`: profiles will be poorer. `failed`: Tidemark cannot work. */
  status: "ok" | "warning" | "failed";
  detail: string;
}
