// Added to Orca's page by `berth orca page`. By itself that page never subscribes again to tabs
// or to the list of worktrees once their sockets have closed, as they do when the server restarts
// or the network drops.
(() => {
  const METHODS = new Set([
    "session.tabs.subscribe",
    "session.tabs.subscribeAll",
    "runtime.clientEvents.subscribe",
  ]);
  const RETRY_MS = 1000;

  const lasting = (subscribe) => async (request, callbacks) => {
    if (!METHODS.has(request.method)) return subscribe(request, callbacks);
    let current;
    let isWanted = true;
    let hasGap = false;
    const onResponse = (response) => {
      callbacks.onResponse(response);
      if (hasGap && response.result?.type === "ready") {
        // This has the page read its lists again, which may have changed meanwhile.
        callbacks.onResponse({ ...response, result: { type: "reposChanged" } });
      }
    };
    const open = async () => {
      current = await subscribe(request, { ...callbacks, onResponse, onClose });
      if (!isWanted) current.unsubscribe();
    };
    function onClose() {
      hasGap = true;
      setTimeout(() => isWanted && open().catch(onClose), RETRY_MS);
    }
    await open();
    return {
      sendBinary: (bytes) => current.sendBinary(bytes),
      unsubscribe() {
        isWanted = false;
        current.unsubscribe();
      },
    };
  };

  let api;
  Object.defineProperty(window, "api", {
    get: () => api,
    set(value) {
      api = value;
      api.runtimeEnvironments.subscribe = lasting(api.runtimeEnvironments.subscribe);
    },
  });
})();
