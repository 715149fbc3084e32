// Reads the few parts of a WebAssembly file that the split needs.

export const SECTION = { custom: 0, code: 10, data: 11 };

export class Reader {
  at = 0;

  /** @param {Buffer} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }

  get isDone() {
    return this.at >= this.bytes.length;
  }

  /** A LEB128 number, taken as unsigned. */
  number() {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = this.bytes.readUInt8(this.at++);
      value += (byte % 128) * scale;
      if (byte < 128) return value;
    }
  }

  /** Bytes after their length. They are a view of the file, not a copy. */
  sized() {
    const length = this.number();
    this.at += length;
    return this.bytes.subarray(this.at - length, this.at);
  }

  /**
   * Items after their count.
   * @template T
   * @param {(_: unknown, index: number) => T} item
   */
  list(item) {
    return Array.from({ length: this.number() }, item);
  }

  /** All that is left, as the sections or subsections that it consists of. */
  parts() {
    const parts = [];
    while (!this.isDone) parts.push({ id: this.number(), bytes: this.sized() });
    return parts;
  }
}

const HEADER_BYTES = 8;

/** @param {Buffer} module */
const sectionsOf = (module) => new Reader(module.subarray(HEADER_BYTES)).parts();

/** @param {{id: number, bytes: Buffer}} section */
const keyOf = ({ id, bytes }) => (id === SECTION.custom ? new Reader(bytes).sized().toString() : id);

/**
 * @param {Buffer} module
 * @param {number | string} key a section's id, or a custom section's name
 */
export function section(module, key) {
  const found = sectionsOf(module).find((it) => keyOf(it) === key);
  if (!found) throw new Error(`the module has no section ${key}: build it with "make page"`);
  const reader = new Reader(found.bytes);
  if (found.id === SECTION.custom) reader.sized();
  return reader;
}

/**
 * The functions that a module defines, each with its place in the code section.
 * @param {Buffer} module
 */
export function functionsOf(module) {
  const FUNCTION_NAMES = 1;
  const table = new Reader(section(module, "name").parts().find(({ id }) => id === FUNCTION_NAMES).bytes);
  const names = new Map(table.list(() => [table.number(), table.sized().toString()]));
  const imported = WebAssembly.Module.imports(new WebAssembly.Module(module)).filter(({ kind }) => kind === "function");
  const code = section(module, SECTION.code);
  return code.list((_, index) => {
    const { length } = code.sized();
    return { name: names.get(imported.length + index), start: code.at - length, end: code.at };
  });
}

/** @param {Buffer} bytes */
function withLength(bytes) {
  const digits = [0, 7, 14, 21, 28].map((shift) => ((bytes.length >>> shift) & 127) | (shift < 28 ? 128 : 0));
  return Buffer.concat([Buffer.from(digits), bytes]);
}

/** @param {{id: number, bytes: Buffer}} section */
const encoded = ({ id, bytes }) => Buffer.concat([Buffer.of(id), withLength(bytes)]);

/**
 * A copy without the linker's tables, which binaryen would carry along.
 * @param {Buffer} module
 */
export function withoutLinking(module) {
  const kept = sectionsOf(module).filter((it) => !/^(linking|reloc\.)/.test(keyOf(it)));
  return Buffer.concat([module.subarray(0, HEADER_BYTES), ...kept.map(encoded)]);
}

/**
 * @param {Buffer} module
 * @param {string} name
 * @param {Buffer} bytes
 */
export function withCustomSection(module, name, bytes) {
  const named = Buffer.concat([withLength(Buffer.from(name)), bytes]);
  return Buffer.concat([module, encoded({ id: SECTION.custom, bytes: named })]);
}
