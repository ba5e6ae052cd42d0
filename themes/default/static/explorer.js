// Makes a kernel's figures answer to pointing: at a thread, a cell, a stage, an array's name, or an access in the code.
// A page on file:// may not import modules, so cudoc puts the parts in as it writes the site.
(() => {
  if (!document.querySelector("form#explorer") || !document.getElementById("trace")?.textContent) return;
  // include explorer/spans.js
  // include explorer/trace.js
  // include explorer/light.js
  // include explorer/words.js
  // include explorer/controls.js
})();
