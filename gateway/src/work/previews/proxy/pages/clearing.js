// Deletes what an earlier preview has left in this origin, and goes where the link leads.
// oxlint-disable-next-line no-unused-vars -- The server appends the call.
async function enter(withCookies) {
  try {
    for (const cookie of withCookies ? document.cookie.split("; ") : [])
      document.cookie = `${cookie}; Path=/; Max-Age=0`;
    localStorage.clear();
    sessionStorage.clear();
    for (const { name } of await indexedDB.databases()) indexedDB.deleteDatabase(name);
  } finally {
    location.replace(location.href.replace(/\/\.berth\/enter\/[^/]*/, ""));
  }
}
