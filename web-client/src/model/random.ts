// Random names. `crypto.randomUUID` is missing from pages that come over plain HTTP.

export function randomName(prefix: string): string {
  const bytes = crypto.getRandomValues(new Uint8Array(12));
  return prefix + Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
