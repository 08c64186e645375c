/** Clusters are shared machines: other users can reach the port, and any web page can make a browser try to. */
import { createHash, randomBytes, timingSafeEqual } from "node:crypto";

const LOOPBACK_NAMES = ["127.0.0.1", "localhost", "[::1]"];

export interface Refusal {
  status: 401 | 403;
  message: string;
}

const digest = (text: string): Buffer => createHash("sha256").update(text).digest();

export class Guard {
  readonly token = randomBytes(16).toString("hex");
  private readonly names: string[];

  /** `otherNames` are those by which a server that was told to listen more widely is known. */
  constructor(otherNames: string[]) {
    this.names = [...LOOPBACK_NAMES, ...otherNames.map((name) => name.toLowerCase())];
  }

  /** Any port passes, since `ssh -L` may forward another. A foreign name means that DNS was pointed here. */
  check(host: string | undefined, token: string | null | undefined): Refusal | undefined {
    if (!this.names.includes((host ?? "").toLowerCase().replace(/:\d+$/, ""))) {
      return { status: 403, message: "This server does not go by that name. Use the address that it printed." };
    }
    if (!token || !timingSafeEqual(digest(token), digest(this.token))) {
      return {
        status: 401,
        message: "The token is missing or wrong. Open the whole address that `tidemark view` printed.",
      };
    }
    return undefined;
  }
}
