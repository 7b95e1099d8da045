// The slider runs from the first memory to now. The field beside it takes any time.

import { ask, byId } from "./regions.js";

const SETTLE_MS = 150;

const form = byId("time");
if (form) wire(byId("slider"), byId("moment"), byId("to-now"));

function wire(slider, field, toNow) {
  const [began, now] = [form.dataset.began, form.dataset.now].map(Date.parse);
  const steps = Number(slider.max);
  const textOf = (time) => new Date(time).toISOString().slice(0, 19);
  let timer;

  function show(text, isNow) {
    const share = (Date.parse(`${text}Z`) - began) / Math.max(now - began, 1);
    slider.value = isNow ? steps : Math.round(share * steps);
    slider.ariaValueText = isNow ? "now" : `${text.replace("T", " ")} UTC`;
    toNow.disabled = isNow;
    form.classList.toggle("away", !isNow);
  }

  function travel(text) {
    clearTimeout(timer);
    timer = setTimeout(() => ask({ at: text && `${text}Z` }, { typing: "at" }), SETTLE_MS);
  }

  function slide(step) {
    const isNow = step === steps;
    // `began` is cut to the second, so a second later the first memory is there.
    const text = textOf(isNow ? Date.now() : began + 1000 + ((now - began) * step) / steps);
    field.value = text;
    show(text, isNow);
    slider.value = step;
    travel(isNow ? "" : text);
  }

  slider.addEventListener("input", () => slide(Number(slider.value)));
  toNow.addEventListener("click", () => (slider.focus(), slide(steps)));
  field.addEventListener("change", () => {
    if (!field.value) return;
    show(field.value, false);
    travel(field.value);
  });
  show(field.value, toNow.disabled);
}
