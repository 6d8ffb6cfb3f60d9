// Loads the page again once the app answers. It outlasts a restart of the gateway.
async function check() {
  const response = await fetch(location.href, { method: "HEAD", redirect: "manual" }).catch(
    () => null,
  );
  const isUp = response && response.headers.get("berth-preview") !== "waiting";
  // With the gateway down, a proxy in front answers 502.
  if (isUp && response.status !== 502) location.reload();
  else setTimeout(check, document.hidden ? 5000 : 700);
}
setTimeout(check, 700);
