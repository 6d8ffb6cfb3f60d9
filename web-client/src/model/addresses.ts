// Addresses that other devices are to open.

/** For addresses that a terminal or another host has sent. Other schemes run code or start programs. */
export function isWebAddress(address: string): boolean {
  return /^https?:\/\//i.test(address);
}

export function isLocal({ hostname }: URL): boolean {
  return /^(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/.test(hostname);
}

/** The address of this page works from afar if it is not local; else the server's own idea may. */
export function reachableLink(page: URL, loginUrl: string, fragment?: string): URL {
  const login = new URL(loginUrl);
  const link = new URL(isLocal(page) && !isLocal(login) ? login : page);
  link.hash = fragment ?? login.hash;
  return link;
}

/** A server that listens on every address names loopback, which from afar is this page's host. */
export function reachablePreview(page: URL, address: string): URL {
  const link = new URL(address);
  if (isLocal(link) && !isLocal(page)) link.hostname = page.hostname;
  return link;
}
