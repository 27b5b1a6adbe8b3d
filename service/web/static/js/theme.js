// Follows the system's light or dark setting until the member chooses the other one.

const THEME = "backscroll.theme";
const root = document.documentElement;
const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

function apply() {
  root.dataset.theme = localStorage.getItem(THEME) ?? "";
}

export function switchTheme() {
  const theme = (root.dataset.theme || system()) === "dark" ? "light" : "dark";
  if (theme === system()) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, theme);
  apply();
}

apply();
