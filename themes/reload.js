// `cudoc serve` adds this to each page: it reloads the page when the site has been built again.
(() => {
  const version = document.currentScript?.dataset.version;
  setInterval(async () => {
    const answer = await fetch(`/.cudoc-version?${location.pathname}`).catch(() => null);
    if (answer?.ok && (await answer.text()) !== version) location.reload();
  }, 50);
})();
