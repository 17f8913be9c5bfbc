"use strict";
// Hides the faults that do not match the filter. A cause stays while any of its symptoms matches.
const [form, words, severity, rule, count] =
  ["filter", "words", "severity", "rule", "count"].map((id) => document.getElementById(id));

function describe(element) {
  const own = element.querySelectorAll(":scope > summary, :scope > .body");
  const list = element.querySelector(":scope > .symptoms");
  return {
    element,
    list,
    text: Array.from(own, (part) => part.textContent).join(" ").toLowerCase(),
    rules: ` ${element.dataset.rules} `,
    symptoms: list ? Array.from(list.querySelectorAll(".fault"), describe) : [],
  };
}

const blocks = Array.from(document.querySelectorAll("main > .fault"), describe);

function applyFilter() {
  const wanted = words.value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (fault) =>
    (!severity.value || fault.element.classList.contains(severity.value)) &&
    (!rule.value || fault.rules.includes(` ${rule.value} `)) &&
    wanted.every((word) => fault.text.includes(word));

  for (const block of blocks) {
    const found = new Set(block.symptoms.filter(matches));
    const isMatch = matches(block);
    for (const symptom of block.symptoms) {
      symptom.element.hidden = found.size > 0 && !found.has(symptom);
    }
    block.element.hidden = !isMatch && found.size === 0;
    if (!isMatch && found.size > 0) {
      block.element.open = block.list.open = true;
    }
  }
  count.value = `${blocks.filter((block) => !block.element.hidden).length} of ${blocks.length}`;
}

if (form) {
  form.hidden = false;
  form.addEventListener("input", applyFilter);
  applyFilter();
}
