/** The DWARF codes that this reader uses, named as in the standard without their DW_ prefixes. */

export const Tag = {
  classType: 0x02,
  enumerationType: 0x04,
  structureType: 0x13,
  unionType: 0x17,
  commonBlock: 0x1a,
  inlinedSubroutine: 0x1d,
  module: 0x1e,
  subprogram: 0x2e,
  variable: 0x34,
  namespace: 0x39,
};

/** The parts of types. Unlike those of `Tag`, their entries are not in a unit's outline. */
export const TypeTag = {
  array: 0x01,
  formalParameter: 0x05,
  member: 0x0d,
  pointer: 0x0f,
  reference: 0x10,
  typedef: 0x16,
  inheritance: 0x1c,
  base: 0x24,
  const: 0x26,
  parameter: 0x2f,
  volatile: 0x35,
  restrict: 0x37,
  rvalueReference: 0x42,
  atomic: 0x47,
};

export const Attribute = {
  location: 0x02,
  name: 0x03,
  byteSize: 0x0b,
  stmtList: 0x10,
  lowPc: 0x11,
  highPc: 0x12,
  language: 0x13,
  compDir: 0x1b,
  inline: 0x20,
  abstractOrigin: 0x31,
  containingType: 0x1d,
  dataMemberLocation: 0x38,
  declColumn: 0x39,
  declFile: 0x3a,
  declLine: 0x3b,
  encoding: 0x3e,
  specification: 0x47,
  type: 0x49,
  allocated: 0x4e,
  associated: 0x4f,
  ranges: 0x55,
  callFile: 0x58,
  callLine: 0x59,
  linkageName: 0x6e,
  strOffsetsBase: 0x72,
  addrBase: 0x73,
  rnglistsBase: 0x74,
  dwoName: 0x76,
  mipsLinkageName: 0x2007,
  gnuDwoName: 0x2130,
  gnuDwoId: 0x2131,
  gnuRangesBase: 0x2132,
  gnuAddrBase: 0x2133,
};

export const Form = {
  addr: 0x01,
  /** Not a code of the standard: `refAddr` in DWARF 2, where it has the size of an address. */
  dwarf2RefAddr: 0x02,
  block2: 0x03,
  block4: 0x04,
  data2: 0x05,
  data4: 0x06,
  data8: 0x07,
  string: 0x08,
  block: 0x09,
  block1: 0x0a,
  data1: 0x0b,
  flag: 0x0c,
  sdata: 0x0d,
  strp: 0x0e,
  udata: 0x0f,
  refAddr: 0x10,
  ref1: 0x11,
  ref2: 0x12,
  ref4: 0x13,
  ref8: 0x14,
  refUdata: 0x15,
  secOffset: 0x17,
  exprloc: 0x18,
  flagPresent: 0x19,
  strx: 0x1a,
  addrx: 0x1b,
  data16: 0x1e,
  lineStrp: 0x1f,
  refSig8: 0x20,
  implicitConst: 0x21,
  loclistx: 0x22,
  rnglistx: 0x23,
  strx1: 0x25,
  strx2: 0x26,
  strx3: 0x27,
  strx4: 0x28,
  addrx1: 0x29,
  addrx2: 0x2a,
  addrx3: 0x2b,
  addrx4: 0x2c,
  gnuAddrIndex: 0x1f01,
  gnuStrIndex: 0x1f02,
  gnuRefAlt: 0x1f20,
  gnuStrpAlt: 0x1f21,
} as const;

export const UnitType = { compile: 1, type: 2, skeleton: 4, splitCompile: 5, splitType: 6 };

/** The encodings of signed and unsigned integers. */
export const INTEGER_ENCODINGS = [0x05, 0x07];

/** Fortran 77, 90, 95, 2003, 2008 and 2018. */
export const FORTRAN_LANGUAGES = [0x07, 0x08, 0x0e, 0x22, 0x23, 0x2d];

/** Linkers move the debug data of discarded functions to address 0 or 1, from where it can reach over real code. */
export const LOWEST_CODE_ADDRESS = 2;

/** Of line programs. */
export const Opcode = {
  extended: 0,
  copy: 1,
  advancePc: 2,
  advanceLine: 3,
  setFile: 4,
  constAddPc: 8,
  fixedAdvancePc: 9,
};
export const ExtendedOpcode = { endSequence: 1, setAddress: 2 };
