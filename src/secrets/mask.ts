/** Masks secrets in what no collector has masked: imports and old profiles. `collectors/core/secrets.cpp` is its twin. */
import { quoted } from "../shell.ts";
import { isSecretName, isToken } from "./names.ts";
import { MASK, PROGRAM_OPTIONS, SECRET_LISTS } from "./rule.ts";

/** `text` is a line for a shell, or arguments that are each ended by a NUL. `cut` says that its end is missing. */
export function maskSecrets(text: string, cut = false): string {
  let masked = "";
  let copied = 0;
  for (const { start, end } of new Scanner(text, cut).secrets()) {
    masked += text.slice(copied, start) + MASK;
    copied = end;
  }
  return masked + text.slice(copied);
}

/** The same for a command as a profile has it: its words are `quoted`, and one that was cut ends in an ellipsis. */
export function maskCommand(command: string): string {
  const line = command.replace(/…$/, "");
  const cut = line !== command;
  const words = (line.match(/(?:'[^']*'|\\'|[^ '])+/g) ?? []).map((word) => word.replace(/'([^']*)'|\\(')/g, "$1$2"));
  const joined = (all: string[]): string => all.map(quoted).join(" ");
  const masked = joined(words) === line ? joined(maskSecrets(words.join(END), cut).split(END)) : maskSecrets(line, cut);
  return cut ? `${masked}…` : masked;
}

const END = "\0";
const BLANKS = " \t\r\n";
const QUOTES = "\"'";

interface Span {
  start: number;
  end: number;
}

/** A quote with the backslashes that nest it in other quotes, such as `\"`. Empty for none. */
type Quote = string;

const span = (start: number, end: number): Span | undefined => (end > start ? { start, end } : undefined);

class Scanner {
  private argument = 0;
  /** So far the argument is one plain word, so a value in it is all the rest: `--password=a b`. */
  private fillsArgument = false;
  /** The last quote since a blank, which a value that follows may be in: `-H "Authorization: Bearer x"`. */
  private open: Quote = "";
  private readonly programs = new Set<string>();

  constructor(
    private readonly text: string,
    private readonly cut: boolean,
  ) {}

  *secrets(): Generator<Span> {
    const next = /([\w.-]+)|./sy;
    for (let match = next.exec(this.text); match; match = next.exec(this.text)) {
      const secret = match[1] && this.secretAt(match[1], { start: match.index, end: next.lastIndex });
      if (!match[1]) this.pass(match.index);
      if (!secret) continue;
      next.lastIndex = secret.end;
      yield secret;
    }
  }

  private at(index: number): string {
    return this.text[index] ?? END;
  }

  private is(index: number, letters: string): boolean {
    return letters.includes(this.at(index));
  }

  private skipBlanks(from: number): number {
    let index = from;
    while (this.is(index, BLANKS) || this.text.startsWith("\\\n", index)) index++;
    return index;
  }

  /** The first of `letters`, or the argument's end. */
  private until(from: number, letters = ""): number {
    let index = from;
    while (!this.is(index, END + letters)) index++;
    return index;
  }

  /** The same, but a blank ends the search too. */
  private find(from: number, letters = ""): number {
    return this.until(from, BLANKS + letters);
  }

  private backslashesBefore(index: number): number {
    let count = 0;
    while (this.is(index - count - 1, "\\")) count++;
    return count;
  }

  private quoteAt(start: number): Quote {
    let index = start;
    while (this.is(index, "\\")) index++;
    return this.is(index, QUOTES) ? this.text.slice(start, index + 1) : "";
  }

  /** The letter that closes `quote`, or the argument's end. */
  private closing(from: number, quote: Quote): number {
    for (let index = from; ; index++) {
      index = this.until(index, quote.at(-1));
      if (this.is(index, END) || this.backslashesBefore(index) % (2 * quote.length) === quote.length - 1) return index;
    }
  }

  private pass(index: number): void {
    if (this.is(index, END)) {
      // A shell's script follows -c, -lc and the like.
      this.fillsArgument = !/^-(?!-).*c$/s.test(this.text.slice(this.argument, index));
      this.argument = index + 1;
    } else if (this.is(index, `${BLANKS}${QUOTES}?;{`)) this.fillsArgument = false;
    if (this.is(index, END + BLANKS)) this.open = "";
    if (this.is(index, QUOTES)) this.open = this.quoteAt(index - this.backslashesBefore(index));
  }

  private restOfArgument(start: number, stops = ""): Span | undefined {
    return span(start, this.until(start, stops));
  }

  /** A value as a shell or JSON would read it, without its outer quotes. `opened` was opened before it. */
  private valueAt(from: number, opened: Quote, stops: string): Span | undefined {
    let open = opened || this.quoteAt(from);
    const start = opened ? from : from + open.length;
    let end = start;
    let wasQuoted = false;
    for (let index = start, depth = 0; !this.is(index, END); ) {
      if (open) {
        index = this.closing(index, open);
        if (this.is(index, END)) return span(start, index);
        end = ++index - open.length;
        open = "";
        wasQuoted = true;
        continue;
      }
      const letter = this.at(index);
      if (depth === 0 && this.is(index, BLANKS + stops + (wasQuoted ? ",)]}&|" : ""))) break;
      if ("[{".includes(letter) && (depth > 0 || index === start)) depth++;
      if ("]}".includes(letter) && depth > 0) depth--;
      if (QUOTES.includes(letter) && (this.cut || !this.is(this.closing(index + 1, letter), END))) open = letter;
      index += letter === "\\" && !this.is(index + 1, END) ? 2 : 1;
      if (!wasQuoted || !QUOTES.includes(letter)) end = index;
    }
    return span(start, end);
  }

  /** `--password x`, or `"--password", "x"` in a script's list. */
  private followingValue(nameEnd: number): Span | undefined {
    let start = nameEnd + this.quoteAt(nameEnd).length;
    if (start > nameEnd && this.is(start, ",")) start++;
    const isArgument = this.is(start, END);
    start = isArgument ? start + 1 : this.skipBlanks(start);
    const isOption = this.is(start, "-") && (this.is(start + 1, "-") || this.find(start) <= start + 2);
    if (start === nameEnd || isOption) return undefined;
    return isArgument ? this.restOfArgument(start) : this.valueAt(start, "", ";");
  }

  /** `password=x`, `"password": "x"`, `env["TOKEN"] = "x"`, `?token=x&page=2` or `Authorization: Bearer x`. */
  private assignedValue(word: string, name: Span): Span | undefined {
    const quoteEnd = name.end + this.quoteAt(name.end).length;
    const sign = this.skipBlanks(this.is(quoteEnd, "]") ? quoteEnd + 1 : quoteEnd);
    if (!this.is(sign, "=:") || this.text.startsWith("::", sign) || !isSecretName(word)) return undefined;
    const start = sign > name.end || this.is(sign, ":") ? this.skipBlanks(sign + 1) : sign + 1;
    if (quoteEnd > name.end) return this.valueAt(start, "", ";,}");
    if (this.is(name.start - 1, "?&") && !this.quoteAt(start)) return span(start, this.find(start, `&${QUOTES}`));
    if (this.fillsArgument) return this.restOfArgument(start);
    if (this.quoteAt(start)) return this.valueAt(start, "", ";");
    const isHeader = this.is(sign, ":") && !this.open && start > sign + 1;
    return isHeader ? this.restOfArgument(start, "\r\n") : this.valueAt(start, this.open, ";");
  }

  /** The user goes too, since a token may stand in its place. */
  private userOfUrl(start: number): Span | undefined {
    const hostEnd = this.find(start, '/"');
    if (this.cut && hostEnd === this.text.length) return span(start, hostEnd);
    const authority = this.text.slice(start, hostEnd);
    if (authority.includes("@")) return span(start, start + authority.lastIndexOf("@"));
    // A colon that no port follows starts a password with a slash or a quote in it.
    if (!/^[^:[]*:(?!\d+$)/.test(authority)) return undefined;
    const end = this.find(hostEnd, "@:");
    return this.is(end, "@") || (this.cut && end === this.text.length) ? span(start, end) : undefined;
  }

  /** `user:password@host`, without a scheme. An image's `name:tag@sha256:…` looks the same. */
  private passwordBeforeHost(start: number): Span | undefined {
    const end = this.find(start, `@:/,${QUOTES}`);
    return this.is(end, "@") && !this.text.startsWith("@sha256", end) ? span(start, end) : undefined;
  }

  private programValue(word: string, name: Span, [, option, form]: (typeof PROGRAM_OPTIONS)[number]): Span | undefined {
    const optionEnd = name.start + option.length;
    const isShort = option[1] !== "-";
    const isStart = word.startsWith(option);
    const endsGroup =
      form === "pair" && isShort && word[0] === "-" && word.at(-1) === option[1] && this.find(name.end) === name.end;
    let value: Span | undefined;
    if (endsGroup || (isStart && this.find(optionEnd) === optionEnd)) {
      if (form !== "joined") value = this.followingValue(name.end);
    } else if (isStart && (isShort || this.is(optionEnd, "="))) {
      const start = isShort ? optionEnd : optionEnd + 1;
      value = this.fillsArgument ? this.restOfArgument(start) : this.valueAt(start, this.open, ";");
    }
    return form !== "pair" || (value && this.until(value.start, ":") < value.end) ? value : undefined;
  }

  private secretAt(word: string, name: Span): Span | undefined {
    if (this.text.startsWith("://", name.end)) return this.userOfUrl(name.end + 3);
    if (isToken(word, this.cut && name.end === this.text.length)) return name;
    let value: Span | undefined;
    for (const known of PROGRAM_OPTIONS) {
      if (word.startsWith(known[0])) this.programs.add(known[0]);
      if (this.programs.has(known[0])) value ??= this.programValue(word, name, known);
    }
    value ??= this.assignedValue(word, name);
    const takesValue = SECRET_LISTS.valueTakers.some((start) => word.startsWith(start));
    if (takesValue && isSecretName(word)) value ??= this.followingValue(name.end);
    return value ?? (this.is(name.end, ":") ? this.passwordBeforeHost(name.end + 1) : undefined);
  }
}
