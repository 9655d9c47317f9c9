// Settings as JSON: reading and replacing one key, and the merge patch between two states. Nothing here changes its arguments.

/**
 * @typedef {string | number | boolean | null | undefined | Value[] | Settings} Value
 * @typedef {{[key: string]: Value}} Settings
 */

/**
 * @param {Value} value
 * @returns {value is Settings}
 */
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @type {(value: Value) => Settings} */
export const objectOf = (value) => (isObject(value) ? value : {});

/** @type {(value: Value) => Value[]} */
export const listOf = (value) => (Array.isArray(value) ? value : []);

/** @type {(settings: Settings, key: string) => Value} A role may be called "constructor". */
export const own = (settings, key) => (Object.hasOwn(settings, key) ? settings[key] : undefined);

/** @type {(settings: Settings, path: string) => Value} The path has dots between its keys. */
export const valueAt = (settings, path) => path.split(".").reduce((/** @type {Value} */ value, key) => own(objectOf(value), key), settings);

/** @type {(settings: Settings, path: string, value: Value) => Settings} */
export function withValue(settings, path, value) {
  const [key = "", ...rest] = path.split(".");
  return { ...settings, [key]: rest.length > 0 ? withValue(objectOf(settings[key]), rest.join("."), value) : value };
}

/** @type {(a: Settings, b: Settings) => string[]} */
const differingKeys = (a, b) => Object.keys({ ...a, ...b }).filter((key) => !same(own(a, key), own(b, key)));

/** @type {(a: Value, b: Value) => boolean} */
export function same(a, b) {
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, i) => same(item, b[i]));
  return isObject(a) && isObject(b) ? differingKeys(a, b).length === 0 : a === b;
}

/** @type {(before: Settings, after: Settings) => Settings} Null removes a key, and a list is replaced whole. */
export function mergePatch(before, after) {
  return Object.fromEntries(differingKeys(before, after).map((key) => {
    const [old, now] = [own(before, key), own(after, key)];
    return [key, isObject(old) && isObject(now) ? mergePatch(old, now) : (now ?? null)];
  }));
}
