// Small named strings that outlast the page, kept apart for each base path of an origin.

export interface KeyValueStore {
  get(name: string): string | null;
  set(name: string, value: string): void;
  delete(name: string): void;
  names(): string[];
}

type Backing = Pick<Storage, "getItem" | "setItem" | "removeItem" | "key" | "length">;

/** Where the browser refuses storage, or it is full, values last as long as the page. */
export function openStore(open: () => Backing, scope: string): KeyValueStore {
  const prefix = `berth:${scope}:`;
  const unsaved = new Map<string, string>();
  const attempt = <T>(use: (backing: Backing) => T): T | undefined => {
    try {
      return use(open());
    } catch {
      return undefined;
    }
  };
  return {
    get: (name) =>
      unsaved.get(name) ?? attempt((backing) => backing.getItem(prefix + name)) ?? null,
    set(name, value) {
      unsaved.set(name, value);
      attempt((backing) => {
        backing.setItem(prefix + name, value);
        unsaved.delete(name);
      });
    },
    delete(name) {
      unsaved.delete(name);
      attempt((backing) => backing.removeItem(prefix + name));
    },
    names() {
      const keys = attempt((backing) =>
        Array.from({ length: backing.length }, (_, at) => backing.key(at)),
      );
      const saved = (keys ?? []).flatMap((key) =>
        key?.startsWith(prefix) ? key.slice(prefix.length) : [],
      );
      return [...new Set([...saved, ...unsaved.keys()])];
    },
  };
}

/** Starts the name of all that is stored about other hosts. The host's name and a slash follow. */
export const HOSTS_PREFIX = "hosts/";

/** The part of a store that is one host's. The page's own server, `null`, has the store itself. */
export function ofHost(storage: KeyValueStore, host: string | null): KeyValueStore {
  if (host === null) return storage;
  const prefix = `${HOSTS_PREFIX}${host}/`;
  return {
    get: (name) => storage.get(prefix + name),
    set: (name, value) => storage.set(prefix + name, value),
    delete: (name) => storage.delete(prefix + name),
    names: () =>
      storage.names().flatMap((name) => (name.startsWith(prefix) ? name.slice(prefix.length) : [])),
  };
}

/** A stored JSON object, or an empty one if it is missing or damaged. Its fields are unchecked. */
export function readObject(storage: KeyValueStore, name: string): Record<string, unknown> {
  try {
    const value: unknown = JSON.parse(storage.get(name) ?? "");
    return typeof value === "object" && value !== null ? (value as Record<string, unknown>) : {};
  } catch {
    return {};
  }
}
