// The log-in page, which stands in place of the whole console.

import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { form, logIn, oidcURL } from "../lib/login.js";
import { field, input } from "../parts/form.js";

/** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
async function submit(event) {
  event.preventDefault();
  const fields = event.currentTarget;
  const answers = new FormData(fields);
  await logIn(String(answers.get("user")).trim(), String(answers.get("password")));
  const password = fields.elements.namedItem("password");
  if (password instanceof HTMLInputElement && fields.isConnected) password.select();
}

export function loginPage() {
  const { options, note, problem, busy } = form;
  return h("main", { key: "login", class: "login" }, h("form", { class: "card", onsubmit: submit },
    h("p", { class: "brand" }, h("img", { src: "icon.svg", alt: "", width: 26, height: 26 }), "ActorMQ"),
    h("h1", {}, h("span", {}, "Log in")),
    note && h("p", { class: "callout plain name", role: "status" }, sentence(note)),
    problem && h("p", { class: "callout bad name", role: "alert" }, sentence(problem)),
    options.oidc_url && [
      h("a", { class: "button name", href: oidcURL() }, `Log in with ${options.oidc_label}`),
      h("p", { class: "or muted" }, "or with a password"),
    ],
    field("User", input({ name: "user", autocomplete: "username", required: true }), "A group's user logs in as GROUP:USER."),
    field("Password", input({ name: "password", type: "password", autocomplete: "current-password", required: true })),
    h("button", { class: "solid accent", "aria-disabled": busy }, busy ? "Logging in…" : "Log in")));
}
