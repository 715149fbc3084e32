// Finds the constants that a set of functions can reach, from the linker's relocations. The format is at
// https://github.com/WebAssembly/tool-conventions/blob/main/Linking.md
import assert from "node:assert/strict";
import { functionsOf, Reader, SECTION, section } from "./wasm.js";

const LINKING = { segments: 5, symbols: 8 };
const SYMBOL = { data: 1, section: 3 };
const FLAG = { undefined: 0x10, explicitName: 0x40 };
/** The types of relocation that give an address, and those that give an index. Any other stops the build. */
const ADDRESS_TYPES = [3, 4, 5];
const INDEX_TYPES = [0, 1, 2, 6, 7, 10, 13, 20];

/** @typedef {{start: number, end: number}} Range a stretch of the code section or of the data section */

/**
 * @param {Buffer} linked
 * @param {number} id
 */
function linkingPart(linked, id) {
  const linking = section(linked, "linking");
  assert.equal(linking.number(), 2, "the version of the linker's tables");
  return new Reader(linking.parts().find((part) => part.id === id).bytes);
}

/** @param {Buffer} linked */
function segmentsOf(linked) {
  const info = linkingPart(linked, LINKING.segments);
  const names = info.list(() => [info.sized().toString(), info.number(), info.number()][0]);
  const data = section(linked, SECTION.data);
  return data.list(() => {
    const [mode, _const, address, _end] = [data.number(), data.number(), data.number(), data.number()];
    assert.equal(mode, 0, "each segment has a fixed address");
    const bytes = data.sized();
    return { name: names.shift(), address, bytes, start: data.at - bytes.length, end: data.at };
  });
}

/**
 * For each symbol, the data that it names, if any.
 * @param {Buffer} linked
 * @param {Range[]} segments
 * @returns {(Range | undefined)[]}
 */
function symbolsOf(linked, segments) {
  const table = linkingPart(linked, LINKING.symbols);
  return table.list(() => {
    const [kind, flags] = [table.number(), table.number()];
    const isDefined = !(flags & FLAG.undefined);
    if (kind !== SYMBOL.data) {
      table.number();
      if (kind !== SYMBOL.section && (isDefined || flags & FLAG.explicitName)) table.sized();
      return undefined;
    }
    table.sized();
    if (!isDefined) return undefined;
    const [segment, offset, size] = [segments[table.number()], table.number(), table.number()];
    return segment && { start: segment.start + offset, end: segment.start + offset + size };
  });
}

/**
 * Gives a function that lists the symbols whose addresses stand in a stretch of the code or the data.
 * @param {Buffer} linked
 * @param {"CODE" | "DATA"} name
 * @returns {(range: Range) => number[]}
 */
function addressesIn(linked, name) {
  const table = section(linked, `reloc.${name}`);
  const symbolAt = [];
  table.number();
  table.list(() => {
    const [type, offset, symbol] = [table.number(), table.number(), table.number()];
    if (INDEX_TYPES.includes(type)) return;
    assert(ADDRESS_TYPES.includes(type), `a relocation of the unknown type ${type}`);
    table.number();
    symbolAt[offset] = symbol;
  });
  return ({ start, end }) => Object.values(symbolAt.slice(start, end));
}

/**
 * The read-only data, whole, and with zeros for all that only the `absent` functions can reach.
 * @param {Buffer} linked the module as the linker wrote it, with --emit-relocs
 * @param {Set<string>} absent
 */
export function splitConstants(linked, absent) {
  const segments = segmentsOf(linked);
  const constants = segments.find(({ name }) => name === ".rodata");
  const symbols = symbolsOf(linked, segments);
  const [inCode, inData] = [addressesIn(linked, "CODE"), addressesIn(linked, "DATA")];

  const functions = functionsOf(linked);
  // A name that stands twice does not say which of its functions is absent.
  const once = new Set();
  const twice = new Set(functions.map(({ name }) => name).filter((name) => once.has(name) || !once.add(name)));
  const present = functions.filter(({ name }) => !absent.has(name) || twice.has(name));
  const variables = segments.filter((segment) => segment !== constants);

  const reached = new Set([...present.flatMap(inCode), ...variables.flatMap(inData)]);
  const needed = Buffer.alloc(constants.bytes.length);
  for (const symbol of reached) {
    const range = symbols[symbol];
    if (!range || range.start < constants.start || range.end > constants.end) continue;
    const [from, to] = [range.start - constants.start, range.end - constants.start];
    constants.bytes.copy(needed, from, from, to);
    for (const further of inData(range)) reached.add(further);
  }
  return { address: constants.address, whole: constants.bytes, needed };
}
