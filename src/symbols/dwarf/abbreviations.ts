import { Attribute, Form } from "./constants.ts";
import { type Cursor, corrupt, fixedBytes } from "./cursor.ts";

const MOST_ATTRIBUTES = 256;
const HIGHEST_CODE = 1 << 20;

/** The layout that a kind of entry has. */
export interface Abbreviation {
  tag: number;
  hasChildren: boolean;
  hasCode: boolean;
  attributes: number[];
  forms: number[];
  /** By field, the values that are the same in every such entry and so are stored here. */
  constants: number[] | undefined;
  /** How to pass over an entry: runs of bytes, and between them the forms whose size varies. */
  steps: number[];
}

/** One unit's abbreviations, parsed only as far as they are asked for. */
export class Abbreviations {
  private readonly byCode: (Abbreviation | undefined)[] = [];
  private readonly cursor: Cursor;
  private readonly version: number;

  constructor(cursor: Cursor, version: number) {
    this.cursor = cursor;
    this.version = version;
  }

  get(code: number): Abbreviation {
    return this.byCode[code] ?? this.parseUpTo(code);
  }

  private parseUpTo(code: number): Abbreviation {
    for (;;) {
      const next = this.cursor.uleb();
      if (next === 0 || next > HIGHEST_CODE) corrupt();
      this.byCode[next] = this.parse();
      if (next === code) return this.byCode[next];
    }
  }

  private parse(): Abbreviation {
    const { cursor } = this;
    const tag = cursor.uleb();
    const hasChildren = cursor.byte() !== 0;
    const attributes: number[] = [];
    const forms: number[] = [];
    const steps: number[] = [];
    let constants: number[] | undefined;
    let hasCode = false;
    for (let run = 0; attributes.length < MOST_ATTRIBUTES; ) {
      const attribute = cursor.uleb();
      let form = cursor.uleb();
      if (attribute === 0) {
        steps.push(run);
        return { tag, hasChildren, hasCode, attributes, forms, constants, steps };
      }
      if (form === Form.refAddr && this.version === 2) form = Form.dwarf2RefAddr;
      if (form === Form.implicitConst) {
        constants ??= [];
        constants[forms.length] = cursor.sleb();
      }
      hasCode ||= attribute === Attribute.lowPc || attribute === Attribute.ranges;
      attributes.push(attribute);
      forms.push(form);
      const bytes = fixedBytes(form, cursor.offsetBytes);
      if (bytes < 0) steps.push(run, form);
      run = bytes < 0 ? 0 : run + bytes;
    }
    return corrupt();
  }
}
