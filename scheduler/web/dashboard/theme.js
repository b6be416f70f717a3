// The switch between light and dark. The style sheets follow the system without it.

const picker = document.getElementById("theme");

function apply() {
  document.documentElement.dataset.theme = picker.value;
  dispatchEvent(new Event("themechange"));
}

picker.addEventListener("change", () => {
  apply();
  localStorage.setItem("fairlead-theme", picker.value);
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", apply);
picker.value = localStorage.getItem("fairlead-theme") ?? "system";
apply();
