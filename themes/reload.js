// `cudoc serve` adds this to each page: it reloads the page when the site has been built again, and says when the server is gone.
(async () => {
  const version = document.currentScript?.dataset.version;
  const stopped = document.getElementById("cudoc-stopped");
  /** Milliseconds between questions to a server that answers, and to one that does not. */
  const [PAUSE, PAUSE_WHILE_STOPPED] = [50, 500];
  for (;;) {
    const latest = await fetch(`/.cudoc-version?${location.pathname}`).then((answer) => answer.text()).catch(() => null);
    if (stopped) stopped.hidden = latest !== null;
    if (latest !== null && latest !== version) return location.reload();
    await new Promise((resolve) => setTimeout(resolve, latest === null ? PAUSE_WHILE_STOPPED : PAUSE));
  }
})();
