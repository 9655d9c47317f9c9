// Light, dark, or as the system has it. The choice is remembered where the browser allows.

const themes = ["system", "light", "dark"];
const key = "actormq.theme";
const { dataset } = document.documentElement;

try {
  dataset.theme = localStorage.getItem(key) ?? "system";
} catch {
  dataset.theme = "system";
}

/** The theme in use. */
export const theme = () => dataset.theme ?? "system";

/** Switches to the next theme. */
export function nextTheme() {
  dataset.theme = themes[(themes.indexOf(theme()) + 1) % themes.length];
  try {
    localStorage.setItem(key, theme());
  } catch {
    // Storage is switched off, so the choice lasts as long as this tab.
  }
}
