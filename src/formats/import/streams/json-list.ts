/**
 * Reads JSON that is one huge list, bare or under a key of an object. It only finds where items end, by counting
 * brackets outside strings, and leaves the parsing to JSON.parse.
 */
import type { Faults } from "./input.ts";

export interface JsonListener {
  item(value: unknown): void;
  /** The object's other members. */
  member(key: string, value: unknown): void;
}

const LONGEST_VALUE = 64 << 20;
const DEEPEST_NESTING = 1000;
const [QUOTE, BACKSLASH, COMMA, NEWLINE] = [0x22, 0x5c, 0x2c, 0x0a];
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];

/** Returns whether there was such a list. */
export async function readJsonList(
  texts: AsyncIterable<string>,
  listKey: string,
  listener: JsonListener,
  faults: Faults,
): Promise<boolean> {
  const splitter = new Splitter(listKey, listener, faults);
  for await (const text of texts) splitter.feed(text);
  return splitter.finish();
}

class Splitter {
  private depth = 0;
  /** The depth of the list's items, while within it. */
  private itemDepth = -1;
  private isObject = false;
  private hasEnded = false;
  private hasList = false;
  /** The member in progress is the list, and so is no more to be parsed. */
  private isPastList = false;
  private inString = false;
  private isEscaped = false;
  /** What earlier texts held of the item or member in progress. */
  private pending = "";
  private line = 1;
  private pendingLine = 1;

  constructor(
    private readonly listKey: string,
    private readonly listener: JsonListener,
    private readonly faults: Faults,
  ) {}

  feed(text: string): void {
    let { inString, isEscaped } = this;
    let start = 0;
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code === NEWLINE) this.line++;
      if (inString) {
        inString = isEscaped || code !== QUOTE;
        isEscaped = !isEscaped && code === BACKSLASH;
      } else if (this.depth === 0) {
        if (code > 0x20) this.begin(code);
        start = at + 1;
      } else if (code === QUOTE) inString = true;
      else if (code === OPEN_OBJECT) this.open();
      else if (code === OPEN_LIST) {
        if (this.open() === 2 && this.isObject && this.entersList(this.pending + text.slice(start, at))) start = at + 1;
      } else if (code === COMMA || code === CLOSE_LIST || code === CLOSE_OBJECT) {
        if (this.depth === this.itemDepth || this.depth === 1) {
          this.endValue(this.pending + text.slice(start, at), code);
          start = at + 1;
        }
        if (code !== COMMA && --this.depth === 0) this.hasEnded = true;
      }
    }
    this.inString = inString;
    this.isEscaped = isEscaped;
    this.pending += text.slice(start);
    if (this.pending.length > LONGEST_VALUE) {
      throw this.faults.foreign(`JSON with a value of over 64 MiB at line ${this.pendingLine}`);
    }
  }

  finish(): boolean {
    if (!this.hasEnded) throw this.faults.cutOff(`its JSON stops unfinished at line ${this.line}`);
    return this.hasList;
  }

  /** Returns the new depth. */
  private open(): number {
    if (this.depth < DEEPEST_NESTING) return ++this.depth;
    throw this.faults.foreign(`JSON that nests over ${DEEPEST_NESTING} deep at line ${this.line}`);
  }

  private begin(code: number): void {
    if (this.hasEnded) throw this.faults.foreign(`not one JSON value: more follows at line ${this.line}`);
    if (code !== OPEN_LIST && code !== OPEN_OBJECT) throw this.faults.foreign("not a JSON object or list");
    this.depth = 1;
    this.isObject = code === OPEN_OBJECT;
    this.pendingLine = this.line;
    if (this.isObject) return;
    this.itemDepth = 1;
    this.hasList = true;
  }

  private entersList(before: string): boolean {
    if (this.isPastList) throw this.invalid("");
    if (!Object.hasOwn(this.parse(`{${before}0}`, before) as object, this.listKey)) return false;
    this.itemDepth = 2;
    this.hasList = true;
    this.restart();
    return true;
  }

  /** A comma with nothing after it passes, since some writers leave one. */
  private endValue(text: string, ending: number): void {
    const isItem = this.depth === this.itemDepth;
    if (ending === (isItem ? CLOSE_OBJECT : CLOSE_LIST)) throw this.invalid(text);
    if (text.trim() !== "") {
      if (this.isPastList) throw this.invalid(text);
      if (isItem) this.listener.item(this.parse(text, text));
      else this.listener.member(...Object.entries(this.parse(`{${text}}`, text) as object)[0]!);
    }
    this.isPastList = isItem && ending === CLOSE_LIST;
    if (this.isPastList) this.itemDepth = -1;
    this.restart();
  }

  private restart(): void {
    this.pending = "";
    this.pendingLine = this.line;
  }

  private parse(json: string, source: string): unknown {
    try {
      return JSON.parse(json);
    } catch {
      try {
        return JSON.parse(mended(json));
      } catch {
        throw this.invalid(source);
      }
    }
  }

  private invalid(source: string): Error {
    const blank = source.slice(0, source.length - source.trimStart().length);
    return this.faults.damaged(`invalid JSON in the value at line ${this.pendingLine + blank.split("\n").length - 1}`);
  }
}

/** PyTorch prints its JSON by hand, and lets through inf, nan, N/A, control characters, paths and quotes in names. */
function mended(json: string): string {
  const named = json.replace(/(?<="name": ")(?:(?!": ).){0,4096}?(?=", "pid": )/s, (name) =>
    name.replace(/\\.|"/gs, (part) => (part === '"' ? '\\"' : part)),
  );
  return named.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\b(?:inf(?:inity)?|nan|n\/a)\b/gis, (token) =>
    token.startsWith('"')
      ? token.replace(/\\(?:["\\/bfnrt]|u[\da-fA-F]{4})|[^ -[\]-\uffff]/g, (part) =>
          part.length > 1 ? part : JSON.stringify(part).slice(1, -1),
        )
      : "null",
  );
}
