// What typed bytes end with, whichever way the keyboard's keys are encoded.

const KEYPAD_ENTER = 57414;
/** The longest of the codes below: `CSI 57414 ; 5 u`. */
const LONGEST_CODE = 10;

/** The last byte. For Enter and Ctrl with a letter under the kitty protocol, the usual byte for them. */
export function lastKey(bytes: Uint8Array): number | undefined {
  const tail = String.fromCharCode(...bytes.subarray(-LONGEST_CODE));
  const [, code, withControl] = /\x1b\[(\d+)(;5)?u$/.exec(tail) ?? [];
  if (Number(code) === KEYPAD_ENTER) return 0x0d;
  return withControl ? Number(code) & 0x1f : bytes.at(-1);
}
