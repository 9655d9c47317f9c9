// How clients come into a group, beside its listed users.

import { lines, longText, secret, text, time, toggle } from "../parts/fields.js";
import { panelCard } from "./cards.js";
import { headersField, tlsPart } from "./connections.js";

/** @import { Panel } from "./cards.js" */

export const allowAnonymous = toggle("allow_anonymous", "Let clients in without a login", { hint: "Through a listener of this group." });

/** @param {string} key */
const callsPart = (key) => ({
  fold: "Calls",
  fields: [
    time(`${key}.cache_for`, "Remember a login for", { usual: "1m" }),
    time(`${key}.timeout`, "Timeout", { usual: "3s" }),
    text(`${key}.max_calls`, "Most calls at once", { usual: "16" }),
  ],
});

/** @type {Panel[]} */
const panels = [
  {
    title: "Ways in",
    about: "By default a client needs a login, and may come through any listener.",
    layout: [{ fields: [
      allowAnonymous,
      toggle("allow_unlisted_certificates", "Let a certificate in that names no user"),
      toggle("prefer_certificates", "Prefer a certificate to a password"),
      toggle("require_tls", "Refuse plain connections"),
      toggle("require_own_listener", "Refuse other groups' listeners"),
      toggle("set_user_id", "Name the sender in JMSXUserID"),
    ] }],
  },
  {
    title: "Tokens",
    key: "jwt",
    about: "With a secret, a public key or a JWKS URL, clients can log in with a signed JWT as their password.",
    layout: [
      { fields: [
        text("jwt.jwks_url", "JWKS URL"),
        time("jwt.jwks_refresh", "Fetch the keys every", { usual: "5m" }),
        text("jwt.audience", "Audience"),
        text("jwt.issuer", "Issuer"),
        secret("jwt.secret", "Secret", { hint: "32 random bytes or more." }),
        toggle("jwt.secret_base64", "The secret is in base64"),
        longText("jwt.public_key", "Public keys", { hint: "PEM text of keys or certificates." }),
      ] },
      { fold: "Claims and algorithms", fields: [
        text("jwt.user_claim", "User's claim", { usual: "sub" }),
        text("jwt.roles_claim", "Roles' claim", { usual: "roles" }),
        text("jwt.rules_claim", "Rules' claim", { usual: "rules" }),
        time("jwt.leeway", "Leeway", { usual: "0" }),
        lines("jwt.algorithms", "Algorithms", { usual: "All that fit the keys", hint: "One a line, such as ES256." }),
        toggle("jwt.allow_no_expiry", "Take tokens that never expire"),
      ] },
      tlsPart("jwt.tls"),
    ],
  },
  {
    title: "HTTP endpoint",
    key: "http_auth",
    about: "The broker can post each login that it does not know to an endpoint, which answers for it.",
    layout: [
      { fields: [text("http_auth.url", "URL", { required: true, usual: "https://HOST/PATH" }), headersField("http_auth.headers")] },
      tlsPart("http_auth.tls"),
      callsPart("http_auth"),
    ],
  },
  {
    title: "LDAP",
    key: "ldap",
    about: "An LDAP directory can check passwords, and its groups are then roles.",
    layout: [
      { fields: [
        text("ldap.url", "URL", { required: true, usual: "ldaps://HOST:636" }),
        text("ldap.bind_dn", "DN that searches", { usual: "Anonymous" }),
        secret("ldap.bind_password", "Its password"),
        text("ldap.user_base", "Users' base", { required: true, usual: "ou=people,dc=example,dc=com" }),
        text("ldap.user_filter", "Users' filter", { usual: "(uid=%u)" }),
        toggle("ldap.start_tls", "Use StartTLS"),
      ] },
      { fold: "Groups", fields: [
        text("ldap.group_base", "Groups' base"),
        text("ldap.group_filter", "Groups' filter", { usual: "(member=%d)" }),
        text("ldap.group_attribute", "Attribute that names the role", { usual: "cn" }),
        text("ldap.member_of", "User's attribute with its groups", { hint: "Such as memberOf." }),
      ] },
      tlsPart("ldap.tls"),
      callsPart("ldap"),
    ],
  },
];

/** @type {import("../pages/group.js").Section} */
export const loginsSection = async (group) => () => panels.map((panel) => panelCard(group, panel));
