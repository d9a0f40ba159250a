const { dataset } = document.documentElement;

export function followSystemTheme(): void {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const follow = () => {
    dataset.theme = dark.matches ? "dark" : "light";
  };
  dark.addEventListener("change", follow);
  follow();
}

export function switchTheme(): void {
  dataset.theme = dataset.theme === "dark" ? "light" : "dark";
}
